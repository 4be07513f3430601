#pragma once

#include <vector>

#include "kernels/cuda/tensor_map.hpp"
#include "kernels/divisor.hpp"

namespace signet::emulator {

// The part of one 128-byte row of a box that lies inside the tensor. It starts at the row's start, and may be empty.
struct BoxRow {
  std::byte* global = nullptr;
  int bytes = 0;
};

// Where the rows of a box lie in global memory, in their order in shared memory.
std::vector<BoxRow> tiled_rows(const kernels::cuda::TensorMap& map, int channel, std::array<int, 3> start);
std::vector<BoxRow> im2col_rows(const kernels::cuda::TensorMap& map, int channel, kernels::Pixel origin,
                                kernels::Dims offset);

}  // namespace signet::emulator
