#pragma once

#include <cmath>

#include "kernels/portable.hpp"

namespace signet::kernels {

// ReLU and its kin as one formula: `slope` below zero, the identity above, cut off at `ceiling`.
// The defaults change nothing. The slope is never negative, so the output tells which piece it came from.
struct Activation {
  float slope = 1;
  float ceiling = INFINITY;

  // T is a float, or a CPU's vector of them.
  template <class T>
  SIGNET_HD T operator()(T x) const {
    const T y = x > 0 ? x : x * slope;
    return y > ceiling ? ceiling : y;
  }

  // The derivative, read from the output `y`, so that the input need not be kept.
  template <class T>
  SIGNET_HD T derivative(T y) const {
    const T above_zero = y < ceiling ? 1.0F : 0.0F;
    return y > 0 ? above_zero : slope;
  }

  friend constexpr bool operator==(Activation, Activation) = default;
};

inline constexpr Activation kIdentity{};
inline constexpr Activation kRelu{.slope = 0};

}  // namespace signet::kernels
