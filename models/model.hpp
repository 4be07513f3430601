#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/architecture.hpp"

namespace signet {

// All that it takes to classify a photo or a clip, or to find objects, which is what a model file holds.
class Model {
 public:
  // The weights are random, by `seed`, until they are assigned or trained. With no classes there is no head.
  Model(const Architecture& architecture, std::vector<std::string> classes, const InputRecipe& input,
        const Device& device, std::uint64_t seed = 0);

  const Architecture& architecture() const { return architecture_; }
  const std::vector<std::string>& classes() const { return classes_; }
  const InputRecipe& input() const { return input_; }
  Parameters& parameters() { return parameters_; }
  const Parameters& parameters() const { return parameters_; }
  // For one sample.
  const std::vector<LayerSummary>& summary() const { return summary_; }

  // The one way from bytes to the network's input, for training and prediction alike. `samples` is uint8 of
  // input().batch_shape(), and `picks` chooses the batch from them. Only training augments.
  Tensor prepare(Layers& layers, const Tensor& samples, const Tensor& picks,
                 const Augmentation& augmentation = {}) const;
  // From floats of input().prepared_shape() to [batch, features].
  Tensor features(Layers& layers, const Tensor& prepared) const;
  // The first part of that, where the architecture has a `frame_body`: it gives [batch, frames, features].
  Tensor frame_features(Layers& layers, const Tensor& prepared) const;
  // From features to [batch, classes].
  Tensor head(Layers& layers, const Tensor& features) const;
  // From stored samples to [batch, features]. They are bytes, or else floats that frame_features() gave.
  Tensor features_of(Layers& layers, const Tensor& samples, const Tensor& picks,
                     const Augmentation& augmentation = {}) const;
  // That, and then the head.
  Tensor logits(Layers& layers, const Tensor& samples, const Tensor& picks,
                const Augmentation& augmentation = {}) const;

  // For a detector, these two take the place of features() and head().
  std::vector<YoloHead> yolo_heads(Layers& layers, const Tensor& prepared) const;
  BoxLists boxes(const std::vector<YoloHead>& heads, Suppression rule) const;

 private:
  Architecture architecture_;
  std::vector<std::string> classes_;
  InputRecipe input_;
  Parameters parameters_;
  std::vector<LayerSummary> summary_;
};

// "0", "1" and so on, for a model whose classes have no names.
std::vector<std::string> numbered_classes(int count);

}  // namespace signet
