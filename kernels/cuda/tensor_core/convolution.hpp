// Convolution of bf16 operands on the tensor cores of sm_80 and later.
#pragma once

#include "kernels/cuda/implicit_gemm.hpp"

namespace signet::kernels::cuda::tensor_core {

// These take every shape.
void record(Recorder& recorder, const PixelProduct& product);
void record(Recorder& recorder, const WeightProduct& product);

// A narrow layer has a 3x3 filter at stride 1, at most 32 channels in and at most 64 out. It does too little
// arithmetic to repay loading each pixel once for each tap, so it has kernels of its own, which can also pool.
bool is_narrow(ConvPass pass, const ConvShape& shape, bool pooled);

void record_narrow(Recorder& recorder, const ConvForward& call);
void record_narrow(Recorder& recorder, const ConvDataGradient& call);
void record_narrow(Recorder& recorder, const ConvWeightGradient& call);

}  // namespace signet::kernels::cuda::tensor_core
