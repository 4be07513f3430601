#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/view.hpp"

namespace signet {

using kernels::DType;
using kernels::Index;

// Sizes from the outermost axis to the innermost. Pictures are [batch, height, width, channels], and clips are
// [batch, depth, height, width, channels]. A scalar has no axes.
using Shape = std::vector<int>;

// An operation was given tensors that it cannot work on. It is thrown when the graph is built, not when it runs.
class ShapeError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

Index count_of(const Shape& shape);
std::string to_string(const Shape& shape);
std::string to_string(DType type);

// Row-major strides, in elements.
std::vector<Index> strides_of(const Shape& shape);

// The shape that both broadcast to, by NumPy's rule.
Shape broadcast_shapes(const Shape& a, const Shape& b);

// Counts a negative axis from the end.
int resolve_axis(int axis, const Shape& shape);

struct TensorType {
  Shape shape;
  DType element = DType::kFloat32;

  int channels() const { return shape.empty() ? 1 : shape.back(); }
  int pitch() const { return kernels::natural_pitch(element, channels()); }
  std::size_t bytes() const { return count_of(shape) / channels() * pitch() * kernels::bytes_of(element); }
  kernels::View view(void* data) const { return {data, element, channels(), pitch()}; }

  friend bool operator==(const TensorType&, const TensorType&) = default;
};

// Refuses empty axes, too many axes and absurd sizes.
void check_shape(const Shape& shape);

}  // namespace signet
