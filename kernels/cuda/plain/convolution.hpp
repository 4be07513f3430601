// Convolution on CUDA cores. It takes every shape and both types, so it is the tier of last resort.
#pragma once

#include "kernels/cuda/implicit_gemm.hpp"

namespace signet::kernels::cuda::plain {

void record(Recorder& recorder, const PixelProduct& product);
void record(Recorder& recorder, const WeightProduct& product);

}  // namespace signet::kernels::cuda::plain
