// A 3x3 filter with 16 multiplications in place of 36 for each cell of 2x2 outputs, by Winograd's F(2x2, 3x3).
#pragma once

#include <string>

#include "kernels/cpu/convolution/product.hpp"

namespace signet::kernels::cpu {

// Whether the filter is such a one, and there are cells and channels enough to repay the transforms.
bool suits_cells(const ConvShape& shape);

void record_cells(Recorder& recorder, Scratch& scratch, const std::string& name, const Product& product);

}  // namespace signet::kernels::cpu
