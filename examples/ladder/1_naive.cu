// The definition, with one thread for each output.
//
// Neighbouring threads take neighbouring pixels, which lie 128 bytes apart. Memory comes in sectors of 32 bytes, so
// each load of a warp fetches 32 sectors and uses two bytes of each.

#include "examples/ladder/layer.hpp"
#include "kernels/cuda/kernel.cuh"

namespace signet::kernels::cuda::ladder {
namespace {

constexpr int kThreads = 256;

__global__ void naive_kernel(const Layer layer) {
  const int thread = blockIdx.x * kThreads + threadIdx.x;
  const int pixel = thread % layer.pixels(), filter = thread / layer.pixels();
  if (filter >= kFilters) return;

  float sum = 0;
  for (int tap = 0; tap < kTaps; ++tap) {
    const Bfloat16* inputs = layer.seen(pixel, tap);
    if (inputs == nullptr) continue;
    const Bfloat16* weights = layer.weights_of(filter, tap);
    for (int channel = 0; channel < kChannels; ++channel) sum += to_float(inputs[channel]) * to_float(weights[channel]);
  }
  layer.output[pixel * kFilters + filter] = to_bfloat16(sum);
}

}  // namespace

void naive(Recorder& recorder, const Layer& layer) {
  recorder.launch("naive", naive_kernel, {ceil_div(layer.pixels() * kFilters, kThreads), kThreads}, layer);
}

}  // namespace signet::kernels::cuda::ladder
