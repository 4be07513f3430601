// Neighbouring threads read neighbouring bytes.
//
// A warp computes one output. Each lane takes two of the 64 channels, so one load of the warp is 128 bytes in a row,
// and all of them are used. But nothing is shared yet: every output fetches its own inputs and weights.

#include "examples/ladder/layer.hpp"
#include "kernels/cuda/kernel.cuh"

namespace signet::kernels::cuda::ladder {
namespace {

constexpr int kWarps = 8;
static_assert(kChannels == 2 * kWarpSize && kFilters % kWarps == 0);

__global__ void coalesced_kernel(const Layer layer) {
  const int output = blockIdx.x * kWarps + threadIdx.x / kWarpSize, lane = threadIdx.x % kWarpSize;
  const int pixel = output / kFilters, filter = output % kFilters;

  float sum = 0;
  for (int tap = 0; tap < kTaps; ++tap) {
    const Bfloat16* inputs = layer.seen(pixel, tap);
    if (inputs == nullptr) continue;
    const std::uint32_t input_pair = reinterpret_cast<const std::uint32_t*>(inputs)[lane];
    const std::uint32_t weight_pair = reinterpret_cast<const std::uint32_t*>(layer.weights_of(filter, tap))[lane];
    sum += low_bfloat16(input_pair) * low_bfloat16(weight_pair);
    sum += high_bfloat16(input_pair) * high_bfloat16(weight_pair);
  }
  sum = warp_sum(sum);
  if (lane == 0) layer.output[output] = to_bfloat16(sum);
}

}  // namespace

void coalesced(Recorder& recorder, const Layer& layer) {
  recorder.launch("coalesced", coalesced_kernel, {layer.pixels() * kFilters / kWarps, kWarps * kWarpSize}, layer);
}

}  // namespace signet::kernels::cuda::ladder
