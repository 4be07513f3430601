#include "models/model.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace signet {
namespace {

constexpr double kLeastCrop = 0.5;

}  // namespace

Model::Model(const Architecture& architecture, std::vector<std::string> classes, const InputRecipe& input,
             const Device& device, std::uint64_t seed)
    : architecture_(architecture), classes_(std::move(classes)), input_(input), parameters_(device, seed) {
  if (std::min(input.width, input.height) < 1 || std::max(input.width, input.height) > kMaxInputSide) {
    throw ShapeError(
        fmt::format("an input of {}x{} is outside 1 to {} pixels a side", input.width, input.height, kMaxInputSide));
  }
  if (input.crop && !(*input.crop >= kLeastCrop && *input.crop <= 1)) {
    throw ShapeError(fmt::format("a crop of {} is outside {} to 1", *input.crop, kLeastCrop));
  }
  // Building the graph once declares every parameter, and computes nothing.
  Layers layers(parameters_, Mode::kInference);
  try {
    const Tensor found = features(layers, Tensor::input(input.prepared_shape(1)));
    if (!classes_.empty()) head(layers, found);
  } catch (const ShapeError& error) {
    throw ShapeError(
        fmt::format("{} cannot take {}x{} photos: {}", architecture.name, input.width, input.height, error.what()));
  }
  summary_ = layers.summary();
}

Tensor Model::prepare(Layers& layers, const Tensor& photos, const Tensor& picks,
                      const Augmentation& augmentation) const {
  if (photos.shape() != input_.batch_shape(photos.size(0))) {
    throw ShapeError(fmt::format("this model takes {}x{} RGB photos, not shape {}", input_.width, input_.height,
                                 to_string(photos.shape())));
  }
  const RandomStream random = augmentation == Augmentation{} ? RandomStream{} : layers.random();
  return sample_photos(photos, {picks, input_.colours, augmentation, random});
}

Tensor Model::features(Layers& layers, const Tensor& prepared) const {
  return architecture_.body(layers, layers.named("input", prepared), architecture_.settings);
}

Tensor Model::head(Layers& layers, const Tensor& features) const {
  return layers.dense(architecture_.head, features, static_cast<int>(classes_.size()));
}

Tensor Model::logits(Layers& layers, const Tensor& photos, const Tensor& picks,
                     const Augmentation& augmentation) const {
  return head(layers, features(layers, prepare(layers, photos, picks, augmentation)));
}

std::vector<std::string> numbered_classes(int count) {
  std::vector<std::string> names;
  while (std::ssize(names) < count) names.push_back(std::to_string(names.size()));
  return names;
}

}  // namespace signet
