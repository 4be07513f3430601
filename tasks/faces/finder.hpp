// From a photo or a video to its frames, each with the face that is followed.
#pragma once

#include <filesystem>
#include <optional>

#include "io/video.hpp"
#include "tasks/faces/tracker.hpp"

namespace signet::tasks {

// Runs a recipe's detector.
class FaceFinder {
 public:
  FaceFinder(const FaceRecipe& recipe, const Device& device);
  FaceFinder(const FaceFinder&) = delete;
  FaceFinder& operator=(const FaceFinder&) = delete;

  FoundBoxes faces_in(const io::Photo& photo);
  FaceTracker new_tracker() const { return FaceTracker(recipe_.margin); }

 private:
  FaceRecipe recipe_;
  Model model_;
  Detector detector_;
};

struct FaceFrame {
  io::Photo photo;
  double time = -1;  // in seconds
  FoundBoxes found;
  std::optional<TrackedFace> face;
};

// Holds one frame at a time. A file that is named as a photo is one frame, and anything else is a clip.
// Throws io::FileError.
class FaceFrames {
 public:
  FaceFrames(FaceFinder& finder, const std::filesystem::path& path, const io::Sampling& sampling = {});

  // Null for a photo.
  const io::VideoReader* video() const { return video_ ? &*video_ : nullptr; }
  // Null after the last frame. It lasts until the next call.
  const FaceFrame* next();

 private:
  std::optional<double> advance();

  FaceFinder& finder_;
  FaceTracker tracker_;
  std::optional<io::VideoReader> video_;
  FaceFrame frame_;
};

}  // namespace signet::tasks
