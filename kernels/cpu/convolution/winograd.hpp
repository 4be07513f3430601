// The three passes of a convolution with half the multiplications, by Winograd's F(4, 3) along one axis.
#pragma once

#include "kernels/convolution.hpp"

namespace signet::kernels::cpu {

// Whether the filter has such an axis, and the multiplications saved outweigh the extra trips through memory.
bool suits_winograd(const ConvShape& shape);

void record_winograd(Recorder& recorder, const ConvForward& call);
void record_winograd(Recorder& recorder, const ConvDataGradient& call);
void record_winograd(Recorder& recorder, const ConvWeightGradient& call);

// Each pass as products of matrices, on which the above are built. 3x3 layers take those of winograd_cells.hpp.
void record_products(Recorder& recorder, const ConvForward& call);
void record_products(Recorder& recorder, const ConvDataGradient& call);
void record_products(Recorder& recorder, const ConvWeightGradient& call);

}  // namespace signet::kernels::cpu
