#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "engine/optimizer_steps.hpp"

namespace signet {

using OptimizerSettings = std::variant<AdamSettings, SgdSettings>;

// Adam, or SGD with momentum. Weight decay spares vectors, such as biases.
// Its state is in Variables, so Programs for several batch sizes can share one Optimizer.
class Optimizer {
 public:
  Optimizer(const Device& device, OptimizerSettings settings, float rate);

  // Takes effect from the next run, without compiling again.
  void set_rate(float rate);

  // The updates of one step down the gradient of `loss`, added to `others`.
  std::vector<Update> minimize(const Tensor& loss, const std::vector<Variable>& weights,
                               std::vector<Update> others = {});

  // The same for gradients that are already at hand.
  std::vector<Update> step(const std::vector<Variable>& weights, const std::vector<Tensor>& gradients);

  // All that it remembers of past steps, for a checkpoint. A weight has moments once a step of it has been built.
  std::map<std::string, Variable> state(const std::map<std::string, Variable>& weights) const;

 private:
  // The weight, and `moments` Variables of its shape that start as zeros.
  const std::vector<Variable>& state_of(const Variable& weight, int moments);
  std::vector<Update> step_by(const AdamSettings& settings, const std::vector<Variable>& weights,
                              const std::vector<Tensor>& gradients);
  std::vector<Update> step_by(const SgdSettings& settings, const std::vector<Variable>& weights,
                              const std::vector<Tensor>& gradients);

  OptimizerSettings settings_;
  float rate_value_;
  Variable rate_;
  Variable mean_filled_, square_filled_;  // 1 - beta^t: the share of each of Adam's moments that gradients have filled
  std::map<std::shared_ptr<Node>, std::vector<Variable>> states_;
};

}  // namespace signet
