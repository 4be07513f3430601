// The names of a detection set's classes, in the order of their numbers. The parsers throw std::runtime_error, which
// names the line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace signet::io {

// A name on each line.
std::vector<std::string> parse_class_list(std::string_view text);

// The `names` of Ultralytics' data.yaml, if it has any: a list, or a map from 0, 1, 2 and so on.
std::vector<std::string> parse_yaml_names(std::string_view text);

}  // namespace signet::io
