// One instruction of a warp does 2,048 multiplications instead of 32.
//
// The loop is that of the last rung. The tiles stay in bf16 and arrive by cp.async, 16 bytes at a time. ldmatrix hands
// each lane the elements that mma.sync expects of it; ptx/ampere.cuh says which those are.

#include "examples/ladder/layer.hpp"
#include "kernels/cuda/kernel.cuh"
#include "kernels/cuda/ptx/ampere.cuh"

namespace signet::kernels::cuda::ladder {
namespace {

constexpr int kWarps = 4;
constexpr int kThreads = kWarps * kWarpSize;
constexpr int kWarpPixels = 32;  // by all the filters
constexpr int kPixels = kWarps * kWarpPixels;
constexpr int kPiece = 8;  // channels in 16 bytes

// With a spare piece in each row, the eight rows that ldmatrix reads together lie in different banks.
struct Tiles {
  Bfloat16 inputs[kPixels][kChannels + kPiece];
  Bfloat16 weights[kFilters][kChannels + kPiece];
};

// An mma.sync makes 16 pixels by 8 filters, and each lane holds four of those sums.
using Sums = float[kWarpPixels / 16][kFilters / 8][4];

__device__ void load_tiles(Tiles& tiles, const Layer& layer, int first_pixel, int tap) {
  for (int i = threadIdx.x * kPiece; i < kPixels * kChannels; i += kThreads * kPiece) {
    const int row = i / kChannels, channel = i % kChannels;
    const Bfloat16* inputs = layer.seen(first_pixel + row, tap);
    const bool is_zero = inputs == nullptr;
    copy_async<16>(shared_address(&tiles.inputs[row][channel]), is_zero ? inputs : inputs + channel, is_zero ? 0 : 16);
    if (row >= kFilters) continue;
    copy_async<16>(shared_address(&tiles.weights[row][channel]), layer.weights_of(row, tap) + channel, 16);
  }
  commit_copies();
  wait_for_copies<0>();
}

// Adds 16 channels to the warp's sums. Each ldmatrix reads 16 rows of them.
__device__ __forceinline__ void multiply(Sums& sums, const Tiles& tiles, int first_row, int first_channel, int lane) {
  const int row = lane % 16, channel = first_channel + lane / 16 * kPiece;
  std::uint32_t inputs[kWarpPixels / 16][4], weights[4];
  for (int i = 0; i < kWarpPixels / 16; ++i) {
    load_matrices<false>(inputs[i], shared_address(&tiles.inputs[first_row + 16 * i + row][channel]));
  }
  for (int j = 0; j < kFilters / 8; j += 2) {
    load_matrices<false>(weights, shared_address(&tiles.weights[8 * j + row][channel]));
    for (int i = 0; i < kWarpPixels / 16; ++i) {
      multiply_add(sums[i][j], inputs[i], weights[0], weights[2]);
      multiply_add(sums[i][j + 1], inputs[i], weights[1], weights[3]);
    }
  }
}

__global__ void tensor_cores_kernel(const Layer layer) {
  Tiles& tiles = *shared_memory<Tiles>();
  const int first_pixel = blockIdx.x * kPixels;
  const int first_row = threadIdx.x / kWarpSize * kWarpPixels, lane = threadIdx.x % kWarpSize;

  Sums sums = {};
  for (int tap = 0; tap < kTaps; ++tap) {
    load_tiles(tiles, layer, first_pixel, tap);
    __syncthreads();
    for (int channel = 0; channel < kChannels; channel += 16) multiply(sums, tiles, first_row, channel, lane);
    __syncthreads();
  }

  // In every eighth pixel, a lane has two neighbouring filters of every eight.
#pragma unroll
  for (int i = 0; i < kWarpPixels / 8; ++i) {
    const int pixel = first_pixel + first_row + 8 * i + lane / 4;
    if (pixel >= layer.pixels()) continue;
    auto* pairs = reinterpret_cast<std::uint32_t*>(layer.output + pixel * kFilters);
    for (int j = 0; j < kFilters / 8; ++j) {
      pairs[4 * j + lane % 4] = pack_bfloat16(sums[i / 2][j][i % 2 * 2], sums[i / 2][j][i % 2 * 2 + 1]);
    }
  }
}

}  // namespace

void tensor_cores(Recorder& recorder, const Layer& layer) {
  recorder.launch("tensor_cores", tensor_cores_kernel, {ceil_div(layer.pixels(), kPixels), kThreads, sizeof(Tiles)},
                  layer);
}

}  // namespace signet::kernels::cuda::ladder
