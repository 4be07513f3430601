#pragma once

#include <stdexcept>

#include "kernels/depthwise.hpp"

namespace signet::kernels {

// A depthwise convolution, with at most a bias and an activation, and the 1x1 convolution that alone reads its result.
// That result is never stored: `depthwise.y` and `pointwise.x` are null.
struct SeparableForward {
  DepthwiseForward depthwise;
  ConvForward pointwise;
};

namespace cpu {
void record(Recorder& recorder, const SeparableForward& call);
}  // namespace cpu

namespace cuda {
inline void record(Recorder& /*recorder*/, const SeparableForward& /*call*/) {
  throw std::logic_error("only the CPU fuses a depthwise convolution with the next");
}
}  // namespace cuda

}  // namespace signet::kernels
