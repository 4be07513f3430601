#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/program.hpp"
#include "layers/optimizer.hpp"
#include "models/model.hpp"

namespace signet::tasks {

// Picks a batch from photos on the device, augments it, and takes one step down the gradient of the cross-entropy.
// It keeps the score on the device too, so a GPU need never wait for the host.
// Do not change which layers are frozen while it is in use.
class TrainingStep {
 public:
  struct Totals {
    double loss = 0;
    double correct = 0;
  };

  TrainingStep(Model& model, const TrainingRecipe& recipe, Tensor photos, CompileOptions options = {});
  TrainingStep(const TrainingStep&) = delete;
  TrainingStep& operator=(const TrainingStep&) = delete;

  // If the recipe accumulates, the weights change only with the last batch of each group.
  void run(std::span<const std::int32_t> picks, std::span<const std::int32_t> labels, float rate);
  // Ends a group early.
  void apply_accumulated();
  // Over all photos since the last call.
  Totals take_totals();

  // Its inputs are the picks and the labels. Asking for it checks that a step will fit in memory.
  Program& program(int batch) { return programs_.at({batch}); }

 private:
  Program build(int batch);
  Program build_apply();

  Model& model_;
  Augmentation augmentation_;
  Tensor photos_;
  CompileOptions options_;
  Optimizer optimizer_;
  Variable loss_total_, correct_total_;
  ProgramCache programs_{[this](const Shape& batch) { return build(batch[0]); }};

  int accumulate_;
  std::vector<Variable> gradient_sums_;  // over the photos of the group so far
  int batches_summed_ = 0;
  int photos_summed_ = 0;
  std::optional<Program> apply_;
};

}  // namespace signet::tasks
