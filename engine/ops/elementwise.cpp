#include "engine/ops/elementwise.hpp"

#include "engine/ops.hpp"
#include "engine/ops/strided.hpp"

namespace signet {
namespace {

using kernels::Function;

Tensor unary(const kernels::Formula& formula, const Tensor& x) {
  return add_node(std::make_shared<ops::Elementwise>(formula), {x}, x.shape());
}

Tensor binary(const kernels::Formula& formula, const Tensor& a, const Tensor& b) {
  return add_node(std::make_shared<ops::Elementwise>(formula), {a, b}, broadcast_shapes(a.shape(), b.shape()));
}

// The gradient of an input, in the shape of the result.
Tensor chain_rule(const kernels::Formula& formula, const Backward& backward, bool of_first) {
  const Tensor& a = backward.inputs.front();
  const Tensor& b = backward.inputs.back();
  const Tensor& y = backward.outputs.front();
  const Tensor& dy = backward.dy;
  const auto gate = [&](const Tensor& output) {
    return binary({Function::kActivationGradient, formula.activation}, dy, output);
  };
  const auto if_larger = [&](const Tensor& own, const Tensor& other) {  // as a gate, to stop an infinite dy too
    const Tensor share = greater(own, other) + 0.5F * equal(own, other);
    return binary({Function::kActivationGradient, kernels::kRelu}, dy, share) * share;
  };
  // clang-format off
  switch (formula.function) {
    case Function::kCopy:
    case Function::kAdd:      return dy;
    case Function::kExp:      return dy * y;
    case Function::kLog:      return dy / a;
    case Function::kSqrt:     return dy / (2 * y);
    case Function::kTanh:     return dy * (1 - y * y);
    case Function::kSigmoid:  return dy * y * (1 - y);
    case Function::kActivate: return gate(y);
    case Function::kSubtract: return of_first ? dy : -dy;
    case Function::kMultiply: return dy * (of_first ? b : a);
    case Function::kDivide:   return of_first ? dy / b : -dy * y / b;
    case Function::kMaximum:  return of_first ? if_larger(a, b) : if_larger(b, a);
    case Function::kGreater:
    case Function::kEqual:    return {};
    case Function::kActivationGradient: return of_first ? gate(b) : Tensor();
  }
  // clang-format on
  return {};
}

}  // namespace

Tensor ops::Elementwise::gradient(const Backward& backward, int input) const {
  const Tensor whole = chain_rule(formula, backward, input == 0);
  return whole ? unbroadcast(whole, backward.inputs[input].shape()) : whole;
}

std::vector<kernels::Call> ops::Elementwise::calls(std::span<const Array> in, std::span<const Array> out) const {
  const Shape& shape = out[0].shape;
  const Walk second = in.size() > 1 ? broadcast_walk(in[1], shape) : Walk{};
  return {map_call(formula, shape, broadcast_walk(out[0], shape), broadcast_walk(in[0], shape), second)};
}

Tensor operator+(const Tensor& a, const Tensor& b) { return binary({Function::kAdd}, a, b); }
Tensor operator-(const Tensor& a, const Tensor& b) { return binary({Function::kSubtract}, a, b); }
Tensor operator*(const Tensor& a, const Tensor& b) { return binary({Function::kMultiply}, a, b); }
Tensor operator/(const Tensor& a, const Tensor& b) { return binary({Function::kDivide}, a, b); }
Tensor operator-(const Tensor& x) { return x * -1; }
Tensor maximum(const Tensor& a, const Tensor& b) { return binary({Function::kMaximum}, a, b); }
Tensor minimum(const Tensor& a, const Tensor& b) { return -maximum(-a, -b); }
Tensor greater(const Tensor& a, const Tensor& b) { return binary({Function::kGreater}, a, b); }
Tensor equal(const Tensor& a, const Tensor& b) { return binary({Function::kEqual}, a, b); }

Tensor abs(const Tensor& x) { return maximum(x, -x); }
Tensor square(const Tensor& x) { return x * x; }
Tensor sqrt(const Tensor& x) { return unary({Function::kSqrt}, x); }
Tensor exp(const Tensor& x) { return unary({Function::kExp}, x); }
Tensor log(const Tensor& x) { return unary({Function::kLog}, x); }
Tensor tanh(const Tensor& x) { return unary({Function::kTanh}, x); }
Tensor sigmoid(const Tensor& x) { return unary({Function::kSigmoid}, x); }

Tensor activate(const Tensor& x, Activation activation) {
  if (!(activation.slope >= 0 && activation.ceiling > 0)) {
    throw std::invalid_argument("activate: the slope must not be negative, and the ceiling must be above zero");
  }
  return unary({Function::kActivate, activation}, x);
}

Tensor relu(const Tensor& x) { return activate(x, kernels::kRelu); }
Tensor relu6(const Tensor& x) { return activate(x, {.slope = 0, .ceiling = 6}); }
Tensor leaky_relu(const Tensor& x, float slope) { return activate(x, {.slope = slope}); }

}  // namespace signet
