// The order in which the files of a folder of frames are played.
#pragma once

#include <string>
#include <vector>

namespace signet::io {

// Sorts names that differ only in their digits by the values of their numbers. Digits after a point are a fraction, as
// in t_0.04, or a counter, as in clip1.10, and all the names together tell which. Throws std::runtime_error if they do
// not and the order depends on it.
std::vector<std::string> in_playing_order(const std::vector<std::string>& names);

}  // namespace signet::io
