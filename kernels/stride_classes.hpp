// The data gradient of any convolution, as convolutions of dy at stride 1.
//
// At stride 2, a filter of 3 taps meets the even positions of x with taps 0 and 2, and the odd ones with tap 1. So
// the positions of dx fall into classes by their remainder modulo the stride, and each class is a plain convolution
// of dy with its own taps, in reverse order. No product with zero is computed, and each position is written once.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "kernels/window.hpp"

namespace signet::kernels {

// dx[pixel(at)] is the sum, over each `tap` in window.filter, of dy[window.source(at, tap)] * w[weight_tap(tap)].
struct StrideClass {
  // Slides over dy, and its output() counts the pixels of the class. Its padding may be negative. It may have no
  // taps, and the sums are then zero.
  Window window;
  Dims first_pixel, pixel_step;
  Dims last_tap, tap_step;

  SIGNET_HD constexpr Dims pixel(Dims at) const { return first_pixel + at * pixel_step; }
  SIGNET_HD constexpr Dims weight_tap(Dims tap) const { return last_tap - tap * tap_step; }
};

// The class that holds `first_pixel`, which is less than the stride and the input on each axis.
constexpr StrideClass stride_class(const Window& forward, Dims first_pixel) {
  StrideClass result{.window = {.input = forward.output()}, .first_pixel = first_pixel, .pixel_step = forward.stride};
  Window& window = result.window;
  for (const auto axis : {&Dims::d, &Dims::h, &Dims::w}) {
    const int stride = forward.stride.*axis;
    const int dilation = forward.dilation.*axis;
    const int padded_position = first_pixel.*axis + forward.pad_before.*axis;
    int last_tap = forward.filter.*axis - 1;
    while (last_tap >= 0 && (padded_position - last_tap * dilation) % stride != 0) --last_tap;

    const int common = std::gcd(stride, dilation);
    result.last_tap.*axis = last_tap;
    result.tap_step.*axis = stride / common;
    window.filter.*axis = ceil_div(last_tap + 1, result.tap_step.*axis);
    window.dilation.*axis = dilation / common;
    window.pad_before.*axis = (last_tap * dilation - padded_position) / stride;
    const int pixels = ceil_div(forward.input.*axis - first_pixel.*axis, stride);
    window.pad_after.*axis = pixels + window.span().*axis - window.input.*axis - window.pad_before.*axis;
  }
  return result;
}

// Classes that hold each position of dx once. At stride 1 there is one.
inline std::vector<StrideClass> stride_classes(const Window& forward) {
  const Dims remainders{std::min(forward.stride.d, forward.input.d), std::min(forward.stride.h, forward.input.h),
                        std::min(forward.stride.w, forward.input.w)};
  std::vector<StrideClass> classes(remainders.volume());
  for (int i = 0; i < remainders.volume(); ++i) classes[i] = stride_class(forward, remainders.position(i));
  return classes;
}

}  // namespace signet::kernels
