// From the JSON in which Keras describes a model to an architecture of ours, or to the input of one that we have.
#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "models/architecture.hpp"

namespace signet::weights {

// The model is sound, but Signet cannot express it. The message says why.
class UnsupportedModel : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct KerasSequential {
  Architecture architecture = sequential();
  bool rescales = false;  // it has a Rescaling layer, which says how its input is scaled
  bool has_head = false;
  bool binary = false;                   // its head is one sigmoid, the probability of the second class
  std::map<std::string, float> unsaved;  // tensors of ours that its layers do without, and what they stand at
};

// `size` serves a model that takes any size.
KerasSequential read_keras_sequential(const std::string& config, std::optional<int> size);

// Gives `input` the size and scaling that a Keras model of any kind states ahead of its first convolution.
// Returns whether it states a scaling. Throws UnsupportedModel if another kind of layer prepares its photos.
bool read_keras_input(const std::string& config, InputRecipe& input);

struct KerasStep {
  std::string layer;
  std::string does;  // in words, with the settings that the shapes of its weights do not show
};

// What a Keras model of any kind computes in inference once its photos are scaled, if it lists its layers.
std::vector<KerasStep> read_keras_steps(const std::string& config);

}  // namespace signet::weights
