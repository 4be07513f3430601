#include "tasks/training_step.hpp"

#include <array>

namespace signet::tasks {
namespace {

OptimizerSettings settings_of(const TrainingRecipe& recipe) {
  if (recipe.optimizer == OptimizerKind::kSgd) return SgdSettings{recipe.momentum, recipe.weight_decay};
  return AdamSettings{.beta1 = recipe.momentum, .weight_decay = recipe.weight_decay};
}

}  // namespace

TrainingStep::TrainingStep(Model& model, const TrainingRecipe& recipe, Tensor photos, CompileOptions options)
    : model_(model),
      augmentation_(recipe.augmentation),
      photos_(std::move(photos)),
      options_(std::move(options)),
      optimizer_(model.parameters().device(), settings_of(recipe), recipe.rate),
      loss_total_(model.parameters().device(), TensorType{}),
      correct_total_(model.parameters().device(), TensorType{}) {}

Program TrainingStep::build(int batch) {
  const Tensor picks = Tensor::input({batch}, DType::kInt32);
  const Tensor labels = Tensor::input({batch}, DType::kInt32);
  Layers layers(model_.parameters(), Mode::kTraining);
  const Tensor logits = model_.logits(layers, photos_, picks, augmentation_);
  const Tensor loss = sum(cross_entropy(logits, labels));

  std::vector<Update> updates = optimizer_.minimize(loss / static_cast<float>(batch), model_.parameters().trainable());
  updates.push_back({loss_total_, loss_total_ + loss});
  updates.push_back({correct_total_, correct_total_ + sum(equal(argmax(logits), labels))});
  for (const Update& update : layers.updates()) updates.push_back(update);
  return compile({picks, labels}, {}, updates, options_);
}

void TrainingStep::run(std::span<const std::int32_t> picks, std::span<const std::int32_t> labels, float rate) {
  optimizer_.set_rate(rate);
  program(static_cast<int>(picks.size())).run({picks, labels});
}

TrainingStep::Totals TrainingStep::take_totals() {
  const Totals totals{loss_total_.item(), correct_total_.item()};
  loss_total_.assign(std::array{0.0F});
  correct_total_.assign(std::array{0.0F});
  return totals;
}

}  // namespace signet::tasks
