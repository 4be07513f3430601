// Slicing and concatenating without moving anything.
#pragma once

#include <cstddef>
#include <map>

#include "engine/compile/graph.hpp"

namespace signet::compiler {

// A value that lies within a larger one.
struct Slice {
  ValueId whole;
  int first;                    // channel
  std::size_t rows_offset = 0;  // in bytes
};

// Removes the slices and concatenations of channels that it can: the parts of a concatenation are written where they
// belong, and a slice is read where it lies. Their wholes are new values, which no instruction names. Slices along the
// first axis go too.
std::map<ValueId, Slice> share_slices(Graph& graph);

}  // namespace signet::compiler
