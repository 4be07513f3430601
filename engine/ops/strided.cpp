#include "engine/ops/strided.hpp"

#include <algorithm>

#include "engine/ops.hpp"

namespace signet::ops {
namespace {

// A Map finds a position in a view with a pitch by dividing. Where each axis keeps either to one row or to one
// channel, the pitch can go into the strides instead.
Walk through_memory(const Walk& walk, const Shape& shape) {
  const Index channels = walk.view.channels;
  if (channels == walk.view.pitch) return walk;
  Walk direct{walk.view, walk.strides, walk.view.offset(walk.start)};
  direct.view.pitch = channels;
  Index last_channel = walk.start % channels;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    direct.strides[axis] = walk.view.offset(walk.strides[axis]);
    last_channel += (shape[axis] - 1) * (walk.strides[axis] % channels);
  }
  return last_channel < channels ? direct : walk;
}

kernels::Strided innermost_first(const Walk& walk) {
  kernels::Strided strided{walk.view, walk.start};
  std::ranges::reverse_copy(walk.strides, strided.strides);
  return strided;
}

}  // namespace

Walk broadcast_walk(const Array& array, const Shape& shape) {
  std::vector<Index> strides = strides_of(array.shape);
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (array.shape[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), shape.size() - strides.size(), 0);
  return {array.view, strides};
}

kernels::Call map_call(const kernels::Formula& formula, const Shape& shape, const Walk& out, const Walk& a,
                       const Walk& b) {
  const auto operand = [&](const Walk& walk) { return innermost_first(through_memory(walk, shape)); };
  kernels::Map map{formula, static_cast<int>(shape.size()), {}, operand(out), operand(a), operand(b)};
  std::ranges::reverse_copy(shape, map.extents);
  return map.simplified();
}

kernels::Call copy_call(const Shape& shape, Walk out, Walk in) {
  // A Map holds its elements as floats, so an int32 keeps all its bits only by passing for one.
  if (in.view.type == DType::kInt32 && out.view.type == DType::kInt32) in.view.type = out.view.type = DType::kFloat32;
  return map_call({}, shape, out, in);
}

Tensor unbroadcast(const Tensor& gradient, const Shape& shape) {
  const int added = gradient.rank() - static_cast<int>(shape.size());
  std::vector<int> axes;
  for (int axis = 0; axis < gradient.rank(); ++axis) {
    if (axis < added || shape[axis - added] != gradient.size(axis)) axes.push_back(axis);
  }
  return axes.empty() ? gradient : reshape(sum(gradient, axes), shape);
}

}  // namespace signet::ops
