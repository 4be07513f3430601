// Convolution on TMA and wgmma. Each function records the product and returns true, or declines it: because TMA
// cannot describe its tensors, or because it is too small for these tiles.
#pragma once

#include "kernels/cuda/implicit_gemm.hpp"

namespace signet::kernels::cuda::hopper {

bool try_record(Recorder& recorder, const PixelProduct& product);
bool try_record(Recorder& recorder, const WeightProduct& product);

}  // namespace signet::kernels::cuda::hopper
