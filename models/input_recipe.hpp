// How a photo or a clip becomes a network's input. Training and prediction follow the same recipe with the same code.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "engine/optical_flow.hpp"
#include "engine/random.hpp"

namespace signet {

inline constexpr int kMaxInputSide = 4096;
inline constexpr int kMaxInputFrames = 1024;

// RGB / 255, less ImageNet's mean and over its standard deviation, as torchvision and timm prepare photos.
inline constexpr Colours kImageNetColours{.scale = {1 / (255 * 0.229F), 1 / (255 * 0.224F), 1 / (255 * 0.225F)},
                                          .offset = {-0.485F / 0.229F, -0.456F / 0.224F, -0.406F / 0.225F}};

// What a network sees of a clip: its frames, or the optical flow between them.
enum class Stream : std::uint8_t { kRgb, kFlow };
inline constexpr std::array kStreamNames{"rgb", "flow"};

// Frames are taken at even steps through a clip, however long it is. Each is then resized as a photo would be.
struct ClipRecipe {
  int frames = 0;  // that the network is given, of either stream
  // How long the clips were that the model learned from, or 0 if unknown. A long video is read in such windows.
  double seconds = 0;
  Stream stream = Stream::kRgb;

  // The rest is for the flow stream, which is computed between the resized frames.
  FlowSettings flow;
  float flow_bound = 20;           // longer motion is cut to this many pixels, which the network is given as 1
  int flow_channels = 2;           // right and down; a network that was made for photos gets a third, of zeros
  bool flow_starts_still = false;  // the first field is zero, as Schorr's is. Otherwise one more frame is taken.

  int frames_taken() const { return stream == Stream::kFlow && !flow_starts_still ? frames + 1 : frames; }
};

struct FaceDetector;

// How a network for photos is given only the face in a photo, or in each of some frames of a clip, which then vote.
struct FaceRecipe {
  std::shared_ptr<const FaceDetector> detector;
  double threshold = 0.25;  // the confidence that a face must pass
  double margin = 0.1;      // added on each side, as a share of the face's size
  int frames = 8;
};

// A sample is stored as bytes at this size, and given the network's colours when a batch is made of it.
struct InputRecipe {
  int width = 0;
  int height = 0;
  // The share of the photo's short side that a crop from its centre covers. Without it, the photo is stretched.
  std::optional<double> crop;
  Colours colours;                 // of RGB; flow has none
  std::optional<ClipRecipe> clip;  // without it, the samples are photos
  bool letterbox = false;          // for detectors: not stretched, but kept in shape between grey bars
  std::optional<FaceRecipe> faces;

  bool is_flow() const { return clip && clip->stream == Stream::kFlow; }
  // What the photo's short side is resized to before the crop, or 0 for a stretch.
  int short_side() const;
  // Of the stored bytes: [samples, (frames,) height, width, 3], or 2 channels for flow.
  Shape batch_shape(int samples) const;
  // Of what the network is given.
  Shape prepared_shape(int samples) const;
  Index sample_bytes() const { return count_of(batch_shape(1)); }
  // Of one resized RGB photo or frame.
  Index photo_bytes() const { return Index{3} * width * height; }
  // For messages. A model of faces takes both photos and clips.
  const char* noun() const { return clip ? "clip" : faces ? "sample" : "photo"; }
};

// Throws std::invalid_argument, naming the setting and its range.
void validate(const InputRecipe& input);

// Such as "200x200 photos" or "clips of 16 frames of 112x112 flow".
std::string to_string(const InputRecipe& input);

}  // namespace signet
