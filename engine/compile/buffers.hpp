// Gives each value a buffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "engine/compile/graph.hpp"
#include "engine/compile/slices.hpp"

namespace signet::compiler {

using BufferId = int;
inline constexpr BufferId kNoBuffer = -1;

struct Buffer {
  enum class Home : std::uint8_t {
    kArena,  // an intermediate result, whose memory others use before and after it
    kOwn,    // an input, a constant or an output, which outlasts a run
    kVariable,
  };

  Home home = Home::kArena;
  std::size_t bytes = 0;
  Tensor leaf;
};

struct Buffers {
  std::vector<Buffer> all;
  std::vector<BufferId> by_value;
  std::map<ValueId, Slice> slices;  // the values that have only a part of their buffer

  BufferId of(ValueId value) const { return value == kAbsent ? kNoBuffer : by_value[value]; }
};

// Reshapes, slices and concatenations that can share a buffer leave the graph. An update is computed straight into its
// Variable where no later instruction reads the old value; for the others, a copy is added at the end.
Buffers assign_buffers(Graph& graph);

}  // namespace signet::compiler
