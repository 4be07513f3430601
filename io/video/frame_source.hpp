// What a VideoReader samples from.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "io/folder_tree.hpp"
#include "io/video.hpp"

namespace signet::io {

class FrameSource {
 public:
  virtual ~FrameSource() = default;

  // When each frame appears, in seconds from the clip's first, rising. Frames far from the window may be absent.
  virtual std::vector<double> times() const = 0;
  // Hears which frames will be read, in rising order, and returns the size at which the first of them plays.
  virtual FrameSize start(std::span<const int> picks) = 0;
  // Returns the frame's time.
  virtual double read(int pick, FrameSize size, std::span<std::uint8_t> rgb) = 0;
  virtual bool is_hdr() const { return false; }
};

inline constexpr const char* kOneFrame = "has only one frame, and a video needs at least two";

std::unique_ptr<FrameSource> open_video_file(const std::filesystem::path& path, const Sampling& window, int threads);
std::unique_ptr<FrameSource> open_frame_folder(const std::filesystem::path& path, double rate, const Sizing& sizing);

// The names of a folder's frames, in the order in which they play. Throws std::runtime_error if that is unclear, or if
// the folder holds anything else.
std::vector<std::string> frames_in(const std::filesystem::path& path);

// Whether a folder's photos only go with the clips beside them.
bool has_thumbnails(const Folder& folder);

// Makes each folder of frames under `root` a file of its parent, and takes out other photos, so that every file is a
// clip.
void fold_frames(Folder& root, std::vector<std::string>& notes);

}  // namespace signet::io
