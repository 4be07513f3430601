// The three passes of a depthwise convolution, in which each channel has a filter of its own and meets no other.
// They follow the rules of convolution.hpp, with no residual, as many channels out as in, and
//
//   w, dw   [window.filter][channels]
#pragma once

#include "kernels/convolution.hpp"

namespace signet::kernels {

struct DepthwiseForward {
  ConvShape shape;
  View x, w, y;
  Epilogue epilogue;
};

struct DepthwiseDataGradient {
  ConvShape shape;
  View dy, w, dx;
  Epilogue epilogue;
};

struct DepthwiseWeightGradient {
  ConvShape shape;
  View x, dy;
  float* dw = nullptr;  // dense
};

}  // namespace signet::kernels
