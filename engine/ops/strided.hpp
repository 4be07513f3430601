// Helpers for the operations that are computed by kernels::Map.
#pragma once

#include <vector>

#include "engine/operation.hpp"

namespace signet::ops {

// A way through an array: where it starts, and how far one step along each axis goes, outermost first.
struct Walk {
  kernels::View view;
  std::vector<Index> strides;
  Index start = 0;
};

// Walks `array` as if it were broadcast to `shape`.
Walk broadcast_walk(const Array& array, const Shape& shape);

kernels::Call map_call(const kernels::Formula& formula, const Shape& shape, const Walk& out, const Walk& a,
                       const Walk& b = {});
kernels::Call copy_call(const Shape& shape, Walk out, Walk in);

// Sums a gradient over the axes along which a tensor of shape `shape` was broadcast.
Tensor unbroadcast(const Tensor& gradient, const Shape& shape);

}  // namespace signet::ops
