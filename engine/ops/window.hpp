// From the options that users give to the one geometry that kernels take.
#pragma once

#include "engine/ops.hpp"
#include "kernels/window.hpp"

namespace signet::ops {

// The window of `filter` over `x`, a batch of pictures or clips. Errors start with `name`.
kernels::Window window_over(const char* name, const Shape& x, const PerAxis& filter, const ConvOptions& options);

// The shape of `x` after the window has slid over it.
Shape windowed_shape(const Shape& x, const kernels::Window& window, int channels);

}  // namespace signet::ops
