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

  // The derivative, read from the output `y`, so that the input need not be kept.
  SIGNET_HD float derivative(float y) const {
    const float above_zero = y < ceiling ? 1.0F : 0.0F;
    return y > 0 ? above_zero : slope;
  }

  friend constexpr bool operator==(Activation, Activation) = default;
};

inline constexpr Activation kIdentity{};
inline constexpr Activation kRelu{.slope = 0};

}  // namespace signet::kernels
