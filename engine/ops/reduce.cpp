#include "engine/ops/reduce.hpp"

#include <algorithm>
#include <array>

#include "engine/ops.hpp"

namespace signet {
namespace {

using kernels::Reduction;

Tensor reduce_run(Reduction kind, const Tensor& x, int first, int end) {
  Shape shape = x.shape();
  shape.erase(shape.begin() + first, shape.begin() + end);
  const DType element = kind == Reduction::kArgmax ? DType::kInt32 : DType::kFloat32;
  return add_node(std::make_shared<ops::Reduce>(kind, first, end), {x}, shape, element);
}

Tensor reduce(Reduction kind, const Tensor& x, const std::vector<int>& axes, Reduced reduced) {
  std::vector<bool> chosen(x.rank(), axes.empty());
  for (const int axis : axes) {
    if (chosen[resolve_axis(axis, x.shape())])
      throw ShapeError("a reduction names axis " + std::to_string(axis) + " twice");
    chosen[resolve_axis(axis, x.shape())] = true;
  }
  Tensor result = x;
  Shape kept = x.shape();
  for (int end = x.rank(); end > 0; --end) {
    int first = end;
    while (first > 0 && chosen[first - 1]) kept[--first] = 1;
    if (first < end) result = reduce_run(kind, result, first, end);
    end = first;
  }
  return reduced == Reduced::kKeep ? reshape(result, kept) : result;
}

}  // namespace

std::string ops::Reduce::name() const { return std::array{"sum", "max", "argmax"}.at(static_cast<std::size_t>(kind)); }

Tensor ops::Reduce::gradient(const Backward& backward, int /*input*/) const {
  const Tensor& x = backward.inputs[0];
  Shape kept = x.shape();
  std::fill(kept.begin() + first, kept.begin() + end, 1);
  if (kind == Reduction::kSum) return broadcast_to(reshape(backward.dy, kept), x.shape());
  // Equal maxima share the gradient.
  const Tensor is_max = equal(x, reshape(backward.outputs[0], kept));
  return is_max * reshape(backward.dy / reduce_run(Reduction::kSum, is_max, first, end), kept);
}

std::vector<kernels::Call> ops::Reduce::calls(std::span<const Array> in, std::span<const Array> out) const {
  const Shape& shape = in[0].shape;
  const auto count = [&](int from, Index to) { return count_of({shape.begin() + from, shape.begin() + to}); };
  return {kernels::Reduce{kind, count(0, first), count(first, end), count(end, std::ssize(shape)), in[0].view,
                          out[0].view}};
}

Tensor sum(const Tensor& x, const std::vector<int>& axes, Reduced reduced) {
  return reduce(Reduction::kSum, x, axes, reduced);
}

Tensor mean(const Tensor& x, const std::vector<int>& axes, Reduced reduced) {
  const Tensor total = sum(x, axes, reduced);
  const Index terms = x.count() / total.count();
  return total / static_cast<float>(terms);
}

Tensor max(const Tensor& x, const std::vector<int>& axes, Reduced reduced) {
  return reduce(Reduction::kMax, x, axes, reduced);
}

Tensor argmax(const Tensor& x, int axis) {
  if (x.size(axis) > 1 << 24) throw ShapeError("argmax: an axis of " + to_string(x.shape()) + " is longer than 2^24");
  return reduce(Reduction::kArgmax, x, {axis}, Reduced::kDrop);
}

}  // namespace signet
