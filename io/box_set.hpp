// A detection set: photos, and the boxes of the objects in them. docs/data.md describes the layouts.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "io/box_labels.hpp"
#include "io/data_set.hpp"
#include "io/video.hpp"

namespace signet::io {

struct Scene {
  FrameSize size;              // of the upright photo, or 0 if that cannot be read
  std::vector<TrueBox> boxes;  // in fractions of the photo; each has a size, and lies within it
};

struct BoxSet {
  DataSet photos;                                 // all of one class, so that they can be split as any others are
  std::unordered_map<std::string, Scene> scenes;  // by the photo's path
  std::vector<std::string> classes;               // of the boxes: "0", "1" and so on, unless the set names them

  const Scene& scene_of(const Sample& photo) const { return scenes.at(photo.path); }
  // Class i becomes class labels[i] of `names`. Its boxes go if that is -1.
  void relabel(std::span<const int> labels, std::vector<std::string> names);
};

// Merges sets, each of which is a folder, or a label file of WIDER FACE. Throws FileError.
BoxSet index_boxes(std::span<const std::filesystem::path> sources);

// Whether this has the files of a detection set, sound or not.
bool is_box_set(const std::filesystem::path& source);

// Whether these are "0", "1" and so on, which stand for any classes in that order.
bool are_only_numbers(std::span<const std::string> classes);

}  // namespace signet::io
