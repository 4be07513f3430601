#include <fmt/core.h>

#include <numeric>

#include "engine/operation.hpp"
#include "engine/ops.hpp"

namespace signet {
namespace {

Tensor with_last_axis(const Tensor& x) {
  Shape shape = x.shape();
  shape.push_back(1);
  return reshape(x, shape);
}

// Softmax is the same for any shift of its logits, and this one keeps exp() from overflowing.
Tensor shifted(const Tensor& logits) { return logits - stop_gradient(max(logits, {-1}, Reduced::kKeep)); }

// One launch in place of the twenty that -sum(one_hot * log_softmax) and its gradient would take.
// Logits and labels go to the losses and their slopes.
struct CrossEntropy final : Operation {
  std::string name() const override { return "cross_entropy"; }

  Tensor gradient(const Backward& backward, int input) const override {
    return input == 0 ? backward.outputs[1] * with_last_axis(backward.dy) : Tensor();
  }

  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override {
    return {
        kernels::CrossEntropy{count_of(out[0].shape), in[0].view, in[1].view, out[0].as<float>(), out[1].as<float>()}};
  }
};

}  // namespace

Tensor softmax(const Tensor& logits) {
  const Tensor odds = exp(shifted(logits));
  return odds / sum(odds, {-1}, Reduced::kKeep);
}

Tensor log_softmax(const Tensor& logits) {
  const Tensor safe = shifted(logits);
  return safe - log(sum(exp(safe), {-1}, Reduced::kKeep));
}

Tensor one_hot(const Tensor& labels, int classes) {
  check_shape({classes});
  std::vector<float> numbers(classes);
  std::iota(numbers.begin(), numbers.end(), 0.0F);
  return equal(with_last_axis(labels), Tensor({classes}, numbers));
}

Tensor cross_entropy(const Tensor& logits, const Tensor& labels) {
  if (logits.rank() < 1 || Shape(logits.shape().begin(), logits.shape().end() - 1) != labels.shape()) {
    throw ShapeError(fmt::format("cross_entropy: logits of shape {} need one label for each row, not shape {}",
                                 to_string(logits.shape()), to_string(labels.shape())));
  }
  return add_node(std::make_shared<CrossEntropy>(), {logits, labels},
                  std::vector<TensorType>{{labels.shape()}, {logits.shape()}})
      .front();
}

}  // namespace signet
