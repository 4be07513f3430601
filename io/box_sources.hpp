// Finds the photos of a detection set, their label files and their parts. docs/data.md describes the layouts.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "io/box_labels.hpp"
#include "io/data_set.hpp"

namespace signet::io {

struct LabelledPhoto {
  std::filesystem::path photo, labels;
  Part part = Part::kUnassigned;
  std::vector<TrueBox> boxes;  // as the labels give them
  std::string signer;
};

// Photos whose labels are of one form, and count the classes in one way.
struct BoxSource {
  std::vector<LabelledPhoto> photos;
  bool in_pixels = false;
  std::vector<std::string> classes;  // if it names them
  int set = 0;  // the position of its path, or of the first of the parts that are given apart, such as train/ and val/
};

// Each path is a folder, a label file of WIDER FACE, or a run's split. Throws FileError.
std::vector<BoxSource> read_box_sources(std::span<const std::filesystem::path> paths, std::vector<std::string>& notes);

}  // namespace signet::io
