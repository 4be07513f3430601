// One step of an optimizer on one weight, each a single kernel. layers/optimizers.hpp keeps the state around them.
#pragma once

#include <vector>

#include "engine/variable.hpp"
#include "kernels/optimizer.hpp"

namespace signet {

using kernels::AdamSettings;
using kernels::SgdSettings;

// `state` is the weight and its two moments. `rate` and `correction` are scalars.
std::vector<Update> adam_step(const std::vector<Variable>& state, const Tensor& gradient, const Tensor& rate,
                              const Tensor& correction, const AdamSettings& settings);

// `state` is the weight and its velocity.
std::vector<Update> sgd_step(const std::vector<Variable>& state, const Tensor& gradient, const Tensor& rate,
                             const SgdSettings& settings);

}  // namespace signet
