#pragma once

#include <cmath>

#include "kernels/portable.hpp"

namespace signet::kernels {

// ReLU and its kin as one formula: `slope` below zero, the identity above, cut off at `ceiling`.
// The defaults change nothing. The slope is never negative, so the output tells which piece it came from.
struct Activation {
  float slope = 1;
  float ceiling = INFINITY;

  SIGNET_HD float operator()(float x) const {
    const float y = x > 0 ? x : x * slope;
    return y > ceiling ? ceiling : y;
  }

  // The gradient of the input from that of the output. It reads the output `y`, so that the input need not be kept.
  // A flat piece stops even an infinite gradient, as sqrt(relu(x)) has wherever x is negative.
  SIGNET_HD float gradient(float dy, float y) const {
    const float above_zero = y < ceiling ? 1.0F : 0.0F;
    const float derivative = y > 0 ? above_zero : slope;
    return (derivative == 0 ? 0 : dy) * derivative;
  }

  friend constexpr bool operator==(Activation, Activation) = default;
};

inline constexpr Activation kIdentity{};
inline constexpr Activation kRelu{.slope = 0};

}  // namespace signet::kernels
