#include "models/model.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace signet {

Model::Model(const Architecture& architecture, std::vector<std::string> classes, const InputRecipe& input,
             const Device& device, std::uint64_t seed)
    : architecture_(architecture), classes_(std::move(classes)), input_(input), parameters_(device, seed) {
  if (std::min(input.width, input.height) < 1 || std::max(input.width, input.height) > kMaxInputSide) {
    throw ShapeError(
        fmt::format("an input of {}x{} is outside 1 to {} pixels a side", input.width, input.height, kMaxInputSide));
  }
  // Building the graph once declares every parameter, and computes nothing.
  Layers layers(parameters_, Mode::kInference);
  try {
    logits(layers, Tensor::input(input.batch_shape(1), DType::kUint8), {});
  } catch (const ShapeError& error) {
    throw ShapeError(
        fmt::format("{} cannot take {}x{} photos: {}", architecture.name, input.width, input.height, error.what()));
  }
  summary_ = layers.summary();
}

Tensor Model::logits(Layers& layers, const Tensor& photos, const Tensor& picks,
                     const Augmentation& augmentation) const {
  if (photos.shape() != input_.batch_shape(photos.size(0))) {
    throw ShapeError(fmt::format("this model takes {}x{} RGB photos, not shape {}", input_.width, input_.height,
                                 to_string(photos.shape())));
  }
  const RandomStream random = augmentation == Augmentation{} ? RandomStream{} : layers.random();
  const Tensor x = sample_photos(photos, {picks, input_.scale, input_.offset, augmentation, random});
  return architecture_.network(layers, layers.named("input", x), static_cast<int>(classes_.size()));
}

std::vector<std::string> numbered_classes(int count) {
  std::vector<std::string> names;
  while (std::ssize(names) < count) names.push_back(std::to_string(names.size()));
  return names;
}

}  // namespace signet
