// The gradients of a pooled 3x3 convolution at stride 1. At most one pixel in four has a gradient in each filter, so
// these follow the winners and do a quarter of the multiplications.
#pragma once

#include "kernels/convolution.hpp"

namespace signet::kernels::cpu {

void record_pooled(Recorder& recorder, const ConvDataGradient& call);
void record_pooled(Recorder& recorder, const ConvWeightGradient& call);

}  // namespace signet::kernels::cpu
