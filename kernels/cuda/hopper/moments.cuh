// Batch norm's sums, taken from the results while they wait in shared memory, which saves reading them back.
#pragma once

#include "kernels/cuda/hopper/warpgroup.cuh"
#include "kernels/cuda/statistics.hpp"

namespace signet::kernels::cuda::hopper {

// A warpgroup's sums over all its tiles, for up to four chunks of 64 channels, in four registers of each thread.
// A warp takes 16 channels of each chunk, two to a lane. Its four groups of eight lanes take turns at the pixels, and
// group n keeps the totals of chunk n.
class Moments {
 public:
  // Adds those of the rows that `pixels` contains.
  template <int Rows, class Pixels>
  __device__ __forceinline__ void add(Worker worker, std::uint32_t rows, int chunk, const Pixels& pixels) {
    float sums[4] = {};
#pragma unroll
    for (int second = 0; second < 2; ++second) {
      const int first_row = 2 * group(worker) + second;  // the swizzle puts every other row on different banks
      const std::uint32_t place = rows + swizzled(first_row * kBoxRowBytes + channel(worker) * sizeof(Bfloat16));
#pragma unroll
      for (int down = 0; down < Rows; down += 8) {
        const std::uint32_t loaded = load_shared_pair(place + down * kBoxRowBytes);
        const std::uint32_t pair = pixels.contains(first_row + down) ? loaded : 0;
        const float values[2] = {low_bfloat16(pair), high_bfloat16(pair)};
#pragma unroll
        for (int i = 0; i < 2; ++i) {
          sums[2 * i] += values[i];
          sums[2 * i + 1] += values[i] * values[i];
        }
      }
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      sums[i] += __shfl_xor_sync(kAllLanes, sums[i], 8);
      sums[i] += __shfl_xor_sync(kAllLanes, sums[i], 16);
      if (group(worker) == chunk) totals_[i] += sums[i];
    }
  }

  // The warpgroup's tiles were this many columns wide, from `first_column` on.
  __device__ __forceinline__ void store(Worker worker, const MomentParts& parts, int part, int first_column,
                                        int columns) const {
    const int column = group(worker) * kChunk + channel(worker);
    if (column >= columns || first_column + column >= parts.channels) return;
    *reinterpret_cast<float4*>(parts.at(part, first_column + column)) = {totals_[0], totals_[1], totals_[2],
                                                                         totals_[3]};
  }

 private:
  __device__ static int group(Worker worker) { return worker.lane() / 8; }
  __device__ static int channel(Worker worker) { return 16 * worker.warp() + worker.lane() % 8 * 2; }

  float totals_[4] = {};
};

}  // namespace signet::kernels::cuda::hopper
