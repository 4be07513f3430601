// Slicing and concatenating channels without moving them.
#pragma once

#include <map>

#include "engine/compile/graph.hpp"

namespace signet::compiler {

// A value that lies within the pixels of a wider one.
struct Slice {
  ValueId whole;
  int first;  // channel
};

// Removes the slices and concatenations along the last axis that it can: the parts of a concatenation are written
// where they belong, and a slice is read where it lies. The wholes are new values, which no instruction names.
std::map<ValueId, Slice> share_channels(Graph& graph);

}  // namespace signet::compiler
