// The one layer that every rung computes: 3x3 filters, 64 channels in and out, and a border of zeros, in bf16.
// docs/ladder.md says what each rung buys.
#pragma once

#include "kernels/cuda/recorder.hpp"
#include "kernels/view.hpp"

// The rungs use the back end's wrappers, and in the emulator CUDA's built-ins, which all live in this namespace.
namespace signet::kernels::cuda::ladder {

inline constexpr int kSide = 3;
inline constexpr int kTaps = kSide * kSide;
inline constexpr int kChannels = 64;
inline constexpr int kFilters = 64;

struct Layer {
  int images, height, width;
  Bfloat16* input;    // [images, height, width, kChannels]
  Bfloat16* weights;  // [kFilters, kTaps, kChannels]
  Bfloat16* output;   // [images, height, width, kFilters]

  SIGNET_HD int pixels() const { return images * height * width; }

  // The channels that an output pixel sees through a tap. Null in the border, and past the last pixel.
  SIGNET_HD const Bfloat16* seen(int pixel, int tap) const {
    const int down = tap / kSide - 1, right = tap % kSide - 1;
    const int row = pixel / width % height + down, column = pixel % width + right;
    if (pixel >= pixels() || row < 0 || row >= height || column < 0 || column >= width) return nullptr;
    return input + (pixel + down * width + right) * kChannels;
  }

  // The weights by which a filter multiplies those channels.
  SIGNET_HD const Bfloat16* weights_of(int filter, int tap) const {
    return weights + (filter * kTaps + tap) * kChannels;
  }
};

// Each records the launch of its kernel.
void naive(Recorder& recorder, const Layer& layer);
void coalesced(Recorder& recorder, const Layer& layer);
void shared_tiles(Recorder& recorder, const Layer& layer);
void tensor_cores(Recorder& recorder, const Layer& layer);
void tma_wgmma(Recorder& recorder, const Layer& layer);
void halo_reuse(Recorder& recorder, const Layer& layer);

}  // namespace signet::kernels::cuda::ladder
