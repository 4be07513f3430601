#include "io/box_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "io/box_sources.hpp"
#include "io/copies.hpp"
#include "io/file.hpp"
#include "io/framing.hpp"
#include "io/load_each.hpp"
#include "io/names.hpp"
#include "io/selection.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;

// Cuts the boxes to the photo, as fractions of it. Those of which nothing is left, and repeats, go to `left_out`.
std::vector<TrueBox> within_photo(const LabelledPhoto& photo, FrameSize unit, std::vector<std::string>& left_out) {
  const auto cut = [](float at, int length) { return std::clamp(at / static_cast<float>(length), 0.0F, 1.0F); };
  std::vector<TrueBox> boxes;
  std::set<std::tuple<float, float, float, float, int>> seen;
  for (TrueBox box : photo.boxes) {
    const float right = cut(box.left + box.width, unit.width);
    const float bottom = cut(box.top + box.height, unit.height);
    box.left = cut(box.left, unit.width);
    box.top = cut(box.top, unit.height);
    box.width = right - box.left;
    box.height = bottom - box.top;
    if (box.width > 0 && box.height > 0 && seen.emplace(box.left, box.top, right, bottom, box.label).second) {
      boxes.push_back(box);
    } else {
      left_out.push_back(fmt::format("{}:{}", photo.labels.native(), box.line));
    }
  }
  return boxes;
}

// The position in the set of each of the source's classes, to which those that are new are added.
std::vector<int> merge_classes(BoxSet& set, const BoxSource& source) {
  std::vector<std::string> names = source.classes;
  for (const LabelledPhoto& photo : source.photos) {
    for (const TrueBox& box : photo.boxes) {
      while (source.classes.empty() && std::ssize(names) <= box.label) names.push_back(std::to_string(names.size()));
      if (box.label < std::ssize(names)) continue;
      throw FileError(
          photo.labels, box.line,
          fmt::format("class {} is past those that the set names, from 0 on: {}", box.label, some_of(names)));
    }
  }
  if (!names.empty() && !set.classes.empty() && are_only_numbers(names) != are_only_numbers(set.classes)) {
    throw std::invalid_argument("only some of the sets name their classes: give the others a classes.txt");
  }
  std::vector<int> labels = match_names(names, set.classes);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (labels[i] >= 0) continue;
    labels[i] = static_cast<int>(set.classes.size());
    set.classes.push_back(names[i]);
  }
  if (std::ssize(set.classes) > kMaxBoxClasses) {
    throw std::runtime_error(fmt::format("the data has more than the limit of {} classes", kMaxBoxClasses));
  }
  return labels;
}

}  // namespace

void BoxSet::relabel(std::span<const int> labels, std::vector<std::string> names) {
  for (auto& [path, scene] : scenes) {
    for (TrueBox& box : scene.boxes) box.label = labels[box.label];
    std::erase_if(scene.boxes, [](const TrueBox& box) { return box.label < 0; });
  }
  classes = std::move(names);
}

BoxSet index_boxes(std::span<const fs::path> sources) {
  BoxSet set{.photos = {.classes = {"photo"}}};
  std::vector<std::string> left_out;
  for (const BoxSource& source : read_box_sources(sources, set.photos.notes)) {
    const std::vector<int> labels = merge_classes(set, source);
    std::vector<FrameSize> sizes(source.photos.size());
    // A photo that cannot be read is named later, when it is decoded.
    load_each(sizes.size(), {}, [&](std::size_t i, auto /*place*/) { sizes[i] = photo_size(source.photos[i].photo); });
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const LabelledPhoto& photo = source.photos[i];
      Scene scene{sizes[i]};
      if (scene.size.pixels() > 0)
        scene.boxes = within_photo(photo, source.in_pixels ? sizes[i] : FrameSize{1, 1}, left_out);
      for (TrueBox& box : scene.boxes) box.label = labels[box.label];
      if (!set.scenes.try_emplace(photo.photo, std::move(scene)).second) continue;
      set.photos.samples.push_back(
          {.path = photo.photo, .signer = photo.signer, .source = source.set, .part = photo.part});
    }
  }
  if (!left_out.empty()) {
    set.photos.notes.push_back("Left out as boxes of no size, off their photo, or repeated: " + some_of(left_out));
  }
  merge_signers(set.photos);
  drop_copies_within_classes(set.photos);
  return set;
}

bool are_only_numbers(std::span<const std::string> classes) {
  for (std::size_t i = 0; i < classes.size(); ++i) {
    if (classes[i] != std::to_string(i)) return false;
  }
  return true;
}

}  // namespace signet::io
