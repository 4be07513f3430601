// Elementwise arithmetic. With strides it also broadcasts, transposes, slices and converts between types.
#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

#include "kernels/activation.hpp"
#include "kernels/lanes.hpp"

namespace signet::kernels {

inline constexpr int kMaxRank = 6;

enum class Function : std::uint8_t {
  kCopy,
  kExp,
  kLog,
  kSqrt,
  kTanh,
  kSigmoid,
  kActivate,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMaximum,
  kGreater,
  kEqual,
  kActivationGradient,  // a is the gradient of the activation's output, and b is that output
};

std::string_view name_of(Function function);

struct Formula {
  Function function = Function::kCopy;
  Activation activation;

  SIGNET_HD Lanes<float> operator()(Lanes<float> as, const Lanes<float>& bs) const {
    const auto each = [&](auto formula) {
      for (int i = 0; i < kLanes; ++i) as[i] = formula(as[i], bs[i]);
      return as;
    };
    const bool flat = activation.slope == 0;  // where a mask of minus infinity times the slope would give NaN
    // clang-format off
    switch (function) {
      case Function::kCopy:     return as;
      case Function::kExp:      return each([](float a, float) { return expf(a); });
      case Function::kLog:      return each([](float a, float) { return logf(a); });
      case Function::kSqrt:     return each([](float a, float) { return sqrtf(a); });
      case Function::kTanh:     return each([](float a, float) { return tanhf(a); });
      case Function::kSigmoid:  return each([](float a, float) { return 1 / (1 + expf(-a)); });
      case Function::kActivate: return each([&](float a, float) { return activation(flat && a < 0 ? 0 : a); });
      case Function::kAdd:      return each([](float a, float b) { return a + b; });
      case Function::kSubtract: return each([](float a, float b) { return a - b; });
      case Function::kMultiply: return each([](float a, float b) { return a * b; });
      case Function::kDivide:   return each([](float a, float b) { return a / b; });
      case Function::kMaximum:  return each([](float a, float b) { return maximum(a, b); });
      case Function::kGreater:  return each([](float a, float b) { return a > b ? 1.0F : 0.0F; });
      case Function::kEqual:    return each([](float a, float b) { return a == b ? 1.0F : 0.0F; });
      case Function::kActivationGradient: return each([&](float a, float b) { return activation.gradient(a, b); });
    }
    // clang-format on
    return as;
  }
};

// Where a tensor's elements lie along the axes of a Map, in row-major positions. A stride of 0 broadcasts.
struct Strided {
  View view;
  Index start = 0;
  Index strides[kMaxRank] = {};
};

// out = formula(a, b). Axis 0 is the innermost.
struct Map {
  Formula formula;
  int rank = 0;
  Index extents[kMaxRank] = {};
  Strided out, a, b;

  // Joins the axes that all three operands walk as one, which leaves a flat tensor with a single axis.
  Map simplified() const;

  std::string_view name() const { return name_of(formula.function); }

  Index items() const {
    Index count = LaneGroup::per_row(extents[0]);
    for (int axis = 1; axis < rank; ++axis) count *= extents[axis];
    return count;
  }

  SIGNET_HD void operator()(Index item) const {
    const LaneGroup group = LaneGroup::numbered(item, extents[0]);
    Index at_out = out.start + group.column * out.strides[0];
    Index at_a = a.start + group.column * a.strides[0];
    Index at_b = b.start + group.column * b.strides[0];
    Index rest = group.row;
    for (int axis = 1; axis < kMaxRank; ++axis) {
      if (axis >= rank) break;
      const Index outer = axis + 1 < rank ? rest / extents[axis] : 0;
      const Index coordinate = rest - outer * extents[axis];
      at_out += coordinate * out.strides[axis];
      at_a += coordinate * a.strides[axis];
      at_b += coordinate * b.strides[axis];
      rest = outer;
    }
    const Lanes<float> as = load_lanes(a.view, at_a, group.count, a.strides[0]);
    const Lanes<float> bs = b.view ? load_lanes(b.view, at_b, group.count, b.strides[0]) : as;
    store_lanes(out.view, at_out, group.count, formula(as, bs), out.strides[0]);
  }
};

}  // namespace signet::kernels
