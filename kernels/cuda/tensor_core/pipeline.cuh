// Bringing operands into shared memory while earlier ones are multiplied.
#pragma once

#include <cstddef>

#include "kernels/cuda/kernel.cuh"
#include "kernels/cuda/ptx/ampere.cuh"

namespace signet::kernels::cuda::tensor_core {

// Some neighbouring channels in global memory. Those that are not read arrive as zeros, which pads the picture and
// keeps the padding of a view out of the sums.
struct Piece {
  const std::byte* first;
  int bytes;
};

// A view of bf16 whose pitch has 32 bits, so that finding a row takes one instruction.
struct Source {
  explicit Source(const View& view)
      : data(view.as<std::byte>()), pitch_bytes(static_cast<int>(2 * view.pitch)), channels(view.channels) {}

  // `channel` may lie past the last, and a row that does not exist may have any number.
  template <int kChannels>
  __device__ __forceinline__ Piece piece(int row, int channel, bool row_exists) const {
    const int bytes = 2 * max(0, min(channels - channel, kChannels));
    return {data + 2 * channel + Index{row} * pitch_bytes, row_exists ? bytes : 0};
  }

  const std::byte* data;
  int pitch_bytes;
  int channels;
};

// Whether 0 <= position < size, in one comparison.
__device__ __forceinline__ bool within(int position, int size) {
  return static_cast<unsigned>(position) < static_cast<unsigned>(size);
}

// For each step, load(step, stage) starts its copies into a stage of shared memory, and use(step, stage) runs once they
// have landed, with those of the next kStages - 1 steps under way. Copies started before this count as step 0's.
template <int kStages, class Load, class Use>
__device__ __forceinline__ void run_pipeline(int steps, const Load& load, const Use& use) {
  int stage = 0;
#pragma unroll 1
  for (int next = 0; next < steps + kStages - 1; ++next) {
    // One barrier says both that all threads' copies have landed, and that none still reads the stage to be filled.
    wait_for_copies<kStages - 2>();
    __syncthreads();
    if (next < steps) load(next, stage);
    commit_copies();
    stage = stage + 1 < kStages ? stage + 1 : 0;
    if (next >= kStages - 1) use(next - (kStages - 1), stage);
  }
}

}  // namespace signet::kernels::cuda::tensor_core
