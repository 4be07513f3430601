// Convolution on TMA and wgmma. Each function records the product and returns true, or declines it: because TMA
// cannot describe its tensors, or because it is too small for these tiles.
#pragma once

#include "kernels/cuda/implicit_gemm.hpp"
#include "kernels/cuda/recorder.hpp"

namespace signet::kernels::cuda::hopper {

bool try_record(Recorder& recorder, const PixelProduct& product);
bool try_record(Recorder& recorder, const WeightProduct& product);

// Whether a forward pass on bf16 can pool its result, and would then beat a kernel of its own for the pooling.
bool gains_by_pooling(const Card& card, const ConvShape& shape);
// Takes all of those.
void record_pooled(Recorder& recorder, const PixelProduct& product);

}  // namespace signet::kernels::cuda::hopper
