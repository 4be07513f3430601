#include "tasks/training_step.hpp"

#include <array>

#include "engine/grad.hpp"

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
      optimizer_(model.parameters().device(), settings_of(recipe), 0),
      loss_total_(model.parameters().device(), TensorType{}),
      correct_total_(model.parameters().device(), TensorType{}),
      accumulate_(recipe.accumulate) {
  if (accumulate_ == 1) return;
  for (const Variable& weight : model.parameters().trainable())
    gradient_sums_.emplace_back(weight.device(), weight.type());
  apply_ = build_apply();
}

Program TrainingStep::build(int batch) {
  const Tensor picks = Tensor::input({batch}, DType::kInt32);
  const Tensor labels = Tensor::input({batch}, DType::kInt32);
  Layers layers(model_.parameters(), Mode::kTraining);
  const Tensor logits = model_.logits(layers, photos_, picks, augmentation_);
  const Tensor loss = sum(cross_entropy(logits, labels));

  const std::vector<Variable> weights = model_.parameters().trainable();
  std::vector<Update> updates;
  if (apply_) {
    for (const Tensor& gradient : grad(loss, weights)) {
      const Variable& total = gradient_sums_.at(updates.size());
      updates.push_back({total, total + gradient});
    }
  } else {
    updates = optimizer_.minimize(loss / static_cast<float>(batch), weights);
  }
  updates.push_back({loss_total_, loss_total_ + loss});
  updates.push_back({correct_total_, correct_total_ + sum(equal(argmax(logits), labels))});
  for (const Update& update : layers.updates()) updates.push_back(update);
  return compile({picks, labels}, {}, updates, options_);
}

// Dividing by photos rather than by batches gives a short last batch its true weight.
Program TrainingStep::build_apply() {
  const Tensor photos = Tensor::input({});
  std::vector<Tensor> means;
  means.reserve(gradient_sums_.size());
  for (const Variable& total : gradient_sums_) means.push_back(total / photos);
  std::vector<Update> updates = optimizer_.step(model_.parameters().trainable(), means);
  for (const Variable& total : gradient_sums_) updates.push_back({total, full(total.shape(), 0)});
  return compile({photos}, {}, updates, options_);
}

void TrainingStep::run(std::span<const std::int32_t> picks, std::span<const std::int32_t> labels, float rate) {
  optimizer_.set_rate(rate);
  program(static_cast<int>(picks.size())).run({picks, labels});
  if (!apply_) return;
  photos_summed_ += static_cast<int>(picks.size());
  if (++batches_summed_ == accumulate_) apply_accumulated();
}

void TrainingStep::apply_accumulated() {
  if (batches_summed_ > 0) apply_->run({std::array{static_cast<float>(photos_summed_)}});
  batches_summed_ = photos_summed_ = 0;
}

TrainingStep::Totals TrainingStep::take_totals() {
  const Totals totals{loss_total_.item(), correct_total_.item()};
  loss_total_.assign(std::array{0.0F});
  correct_total_.assign(std::array{0.0F});
  return totals;
}

}  // namespace signet::tasks
