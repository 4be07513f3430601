#include "tasks/faces/finder.hpp"

#include "io/folder_tree.hpp"
#include "models/face_detector.hpp"

namespace signet::tasks {

FaceFinder::FaceFinder(const FaceRecipe& recipe, const Device& device)
    : recipe_(recipe),
      model_(recipe.detector->on(device)),
      detector_(model_, {.threshold = static_cast<float>(recipe.threshold)}) {}

FoundBoxes FaceFinder::faces_in(const io::Photo& photo) {
  FoundBoxes boxes = detector_.detect(photo);
  std::erase_if(boxes, [&](const FoundBox& box) { return box.label != recipe_.detector->face_label; });
  return boxes;
}

FaceFrames::FaceFrames(FaceFinder& finder, const std::filesystem::path& path, const io::Sampling& sampling)
    : finder_(finder), tracker_(finder.new_tracker()) {
  if (io::is_named_as_photo(path)) {
    frame_.photo = io::read_photo(path);
    return;
  }
  const io::FrameSize size = video_.emplace(path, sampling).size();
  frame_.photo = {size.width, size.height, std::vector<std::uint8_t>(3 * size.pixels())};
}

std::optional<double> FaceFrames::advance() {
  if (video_) return video_->read(frame_.photo.rgb);
  return frame_.time < 0 ? std::optional(0.0) : std::nullopt;
}

const FaceFrame* FaceFrames::next() {
  const std::optional<double> time = advance();
  if (!time) return nullptr;
  if (*time == frame_.time) return &frame_;  // a short clip repeats frames
  frame_.time = *time;
  frame_.found = finder_.faces_in(frame_.photo);
  frame_.face = tracker_.follow(frame_.found, *time);
  return &frame_;
}

}  // namespace signet::tasks
