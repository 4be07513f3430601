// From photos and videos to their frames, each with the face that is followed.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "io/data_set.hpp"
#include "io/video.hpp"
#include "tasks/faces/tracker.hpp"

namespace signet::tasks {

struct FaceFrame {
  io::Photo photo;
  double time = 0;  // in seconds
  FoundBoxes found;
  std::optional<TrackedFace> face;
};

// The next few frames of one sample. A photo is one frame, and anything else is a clip.
struct FaceStretch {
  std::size_t sample = 0;                  // a position among those that are followed
  const io::VideoReader* video = nullptr;  // null for a photo
  std::vector<FaceFrame> frames;
  bool is_last = false;
};

// Runs a recipe's detector.
class FaceFinder {
 public:
  FaceFinder(const FaceRecipe& recipe, const Device& device);
  FaceFinder(const FaceFinder&) = delete;
  FaceFinder& operator=(const FaceFinder&) = delete;

  FoundBoxes faces_in(const io::Photo& photo) { return only_faces(detector_.detect(photo)); }
  FaceTracker new_tracker() const { return FaceTracker(recipe_.margin); }

  // Follows the face through so many `frames` of each clip, at even steps and none twice, or with 0 through all.
  // Several samples are decoded at a time, so `take` is called on any thread, though in order for each sample.
  // Returns those that cannot be read, or for which `take` threw.
  std::vector<io::Problem> follow(std::span<const io::Sample> samples, int frames,
                                  const std::function<void(const FaceStretch&)>& take);

 private:
  FoundBoxes only_faces(FoundBoxes boxes) const;

  FaceRecipe recipe_;
  Model model_;
  Detector detector_;
};

}  // namespace signet::tasks
