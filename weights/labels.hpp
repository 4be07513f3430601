#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace signet::weights {

// The names of `count` classes, in the order of a model's outputs. docs/weights.md gives the forms that are read.
// A name that comes again gets its number added, as ImageNet's two cranes need. Throws io::FileError.
std::vector<std::string> read_labels(const std::filesystem::path& path, int count);

}  // namespace signet::weights
