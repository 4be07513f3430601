// A network with the recipes that go with it. Recipes are plain data, which tasks/ carries out.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "layers/layers.hpp"
#include "layers/rate_schedule.hpp"

namespace signet {

inline constexpr int kMaxInputSide = 4096;

// A photo is stretched to this size in RGB, and each byte becomes byte * scale + offset.
struct InputRecipe {
  int width = 0;
  int height = 0;
  float scale = 1;
  float offset = 0;

  Shape batch_shape(int photos) const { return {photos, height, width, 3}; }
  Index photo_bytes() const { return count_of(batch_shape(1)); }
};

enum class OptimizerKind : std::uint8_t { kAdam, kSgd };
inline constexpr std::array kOptimizerNames{"adam", "sgd"};

struct TrainingRecipe {
  int epochs = 10;
  int batch = 32;
  OptimizerKind optimizer = OptimizerKind::kAdam;
  float rate = 1e-3F;  // the peak of the schedule
  RateSchedule schedule = RateSchedule::kConstant;
  float momentum = 0.9F;  // for Adam, beta1
  float weight_decay = 0;
  Augmentation augmentation;
};

struct Architecture {
  std::string_view name;
  int published_classes;
  InputRecipe input;
  TrainingRecipe training;
  // From a batch of prepared photos to one logit for each class.
  Tensor (*network)(Layers& layers, Tensor x, int classes);
};

std::span<const Architecture> architectures();
// Throws std::invalid_argument, which lists the names that there are.
const Architecture& architecture_named(std::string_view name);

Architecture asl_cnn();

}  // namespace signet
