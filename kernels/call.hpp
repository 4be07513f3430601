#pragma once

#include <variant>

#include "kernels/convolution.hpp"

namespace signet::kernels {

// Everything that a device can be asked to do.
using Call = std::variant<ConvForward, ConvDataGradient, ConvWeightGradient>;

}  // namespace signet::kernels
