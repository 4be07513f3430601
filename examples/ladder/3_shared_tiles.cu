// What is loaded once is used many times.
//
// For one tap, the layer is a product of matrices: pixels by channels, times channels by filters. A block puts 64
// pixels and the 64 filters in shared memory, where each number serves 64 outputs. A thread keeps 4 x 4 sums in
// registers, so each number that it reads from there serves four.

#include "examples/ladder/layer.hpp"
#include "kernels/cuda/kernel.cuh"

namespace signet::kernels::cuda::ladder {
namespace {

constexpr int kPixels = 64;
constexpr int kSpan = 4;                   // of a thread's square of sums
constexpr int kAcross = kFilters / kSpan;  // threads on each side of the block's square
constexpr int kThreads = kAcross * kAcross;
static_assert(kPixels == kFilters);

// With one spare number in each row, a column lies in as many of shared memory's 32 banks as it has rows.
struct Tiles {
  float inputs[kPixels][kChannels + 1];
  float weights[kFilters][kChannels + 1];
};

__global__ void shared_tiles_kernel(const Layer layer) {
  Tiles& tiles = *shared_memory<Tiles>();
  const int first_pixel = blockIdx.x * kPixels;
  const int y = threadIdx.x / kAcross, x = threadIdx.x % kAcross;

  float sums[kSpan][kSpan] = {};
  for (int tap = 0; tap < kTaps; ++tap) {
    for (int i = threadIdx.x; i < kPixels * kChannels; i += kThreads) {
      const int row = i / kChannels, channel = i % kChannels;
      const Bfloat16* inputs = layer.seen(first_pixel + row, tap);
      tiles.inputs[row][channel] = inputs == nullptr ? 0 : to_float(inputs[channel]);
      tiles.weights[row][channel] = to_float(layer.weights_of(row, tap)[channel]);
    }
    __syncthreads();  // the tiles are whole

    for (int channel = 0; channel < kChannels; ++channel) {
      for (int i = 0; i < kSpan; ++i) {
        for (int j = 0; j < kSpan; ++j) {
          sums[i][j] += tiles.inputs[y + i * kAcross][channel] * tiles.weights[x + j * kAcross][channel];
        }
      }
    }
    __syncthreads();  // nobody still reads them
  }

  for (int i = 0; i < kSpan; ++i) {
    const int pixel = first_pixel + y + i * kAcross;
    if (pixel >= layer.pixels()) continue;
    for (int j = 0; j < kSpan; ++j) layer.output[pixel * kFilters + x + j * kAcross] = to_bfloat16(sums[i][j]);
  }
}

}  // namespace

void shared_tiles(Recorder& recorder, const Layer& layer) {
  recorder.launch("shared_tiles", shared_tiles_kernel, {ceil_div(layer.pixels(), kPixels), kThreads, sizeof(Tiles)},
                  layer);
}

}  // namespace signet::kernels::cuda::ladder
