// The geometry that convolution and pooling share: a filter that slides over a volume. A picture has depth 1.
#pragma once

#include "kernels/portable.hpp"

namespace signet::kernels {

// A size or a position: depth, height, width.
struct Dims {
  int d = 0, h = 0, w = 0;

  SIGNET_HD constexpr Index volume() const { return static_cast<Index>(d) * h * w; }

  SIGNET_HD constexpr bool contains(Dims at) const {
    return at.d >= 0 && at.d < d && at.h >= 0 && at.h < h && at.w >= 0 && at.w < w;
  }

  // Positions inside this size are numbered in row-major order.
  SIGNET_HD constexpr Index number(Dims at) const { return (static_cast<Index>(at.d) * h + at.h) * w + at.w; }
  SIGNET_HD constexpr Dims position(int number) const { return {number / w / h, number / w % h, number % w}; }

  friend constexpr bool operator==(Dims, Dims) = default;
};

SIGNET_HD constexpr Dims operator+(Dims a, Dims b) { return {a.d + b.d, a.h + b.h, a.w + b.w}; }
SIGNET_HD constexpr Dims operator-(Dims a, Dims b) { return {a.d - b.d, a.h - b.h, a.w - b.w}; }
SIGNET_HD constexpr Dims operator*(Dims a, Dims b) { return {a.d * b.d, a.h * b.h, a.w * b.w}; }
SIGNET_HD constexpr Dims operator/(Dims a, Dims b) { return {a.d / b.d, a.h / b.h, a.w / b.w}; }
SIGNET_HD constexpr Dims operator%(Dims a, Dims b) { return {a.d % b.d, a.h % b.h, a.w % b.w}; }
SIGNET_HD constexpr Dims all(int value) { return {value, value, value}; }

struct Window {
  Dims input = all(1);
  Dims filter = all(1);
  Dims stride = all(1);
  Dims dilation = all(1);
  Dims pad_before = all(0);
  Dims pad_after = all(0);

  // How far the last tap lies from the first.
  SIGNET_HD constexpr Dims span() const { return (filter - all(1)) * dilation; }
  SIGNET_HD constexpr Dims output() const {
    return (input + pad_before + pad_after - span() - all(1)) / stride + all(1);
  }
  SIGNET_HD constexpr int taps() const { return filter.d * filter.h * filter.w; }

  // The input position that output position `at` sees through `tap`. Outside `input`, it is padding.
  SIGNET_HD constexpr Dims source(Dims at, Dims tap) const { return at * stride - pad_before + tap * dilation; }

  // The inverse: the output position that sees input position `at` through `tap`. Outside `output()`, none does.
  SIGNET_HD constexpr Dims reader(Dims at, Dims tap) const {
    const Dims scaled = at + pad_before - tap * dilation;
    const Dims rest = scaled % stride;
    return rest.d == 0 && rest.h == 0 && rest.w == 0 ? scaled / stride : all(-1);
  }

  friend constexpr bool operator==(const Window&, const Window&) = default;
};

}  // namespace signet::kernels
