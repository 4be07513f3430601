#pragma once

#include <vector>

#include "engine/tensor.hpp"

namespace signet {

// The gradient of a loss of one element with respect to each of `tensors`, as more nodes in the same graph.
// It is zero for a tensor that the loss does not depend on. Nothing is added for what none of them needs.
std::vector<Tensor> grad(const Tensor& loss, const std::vector<Tensor>& tensors);

template <std::derived_from<Tensor> Parameter>
std::vector<Tensor> grad(const Tensor& loss, const std::vector<Parameter>& parameters) {
  return grad(loss, std::vector<Tensor>(parameters.begin(), parameters.end()));
}

}  // namespace signet
