#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/random.hpp"
#include "engine/variable.hpp"

namespace signet {

// Fills a new parameter. Filters and matrices are [outputs, ..., inputs].
using Initializer = std::vector<float> (*)(const Shape& shape, kernels::Random random);

std::vector<float> zeros(const Shape& shape, kernels::Random random);
std::vector<float> ones(const Shape& shape, kernels::Random random);
// Keras's default: uniform within sqrt(6 / (fan in + fan out)).
std::vector<float> glorot_uniform(const Shape& shape, kernels::Random random);

// "conv1" for the parameter "conv1.weight".
std::string layer_of(const std::string& name);

// A network's weights by name, and its random state. Every graph that is built of the network shares them.
// A name is LAYER.PART, in which only LAYER may have more dots.
class Parameters {
 public:
  explicit Parameters(const Device& device, std::uint64_t seed = 0);

  // Makes the parameter when it is first asked for. It takes no memory until something runs.
  Variable get(const std::string& name, const Shape& shape, Initializer initializer);
  // The same for what is measured rather than trained, such as batch norm's running mean.
  Variable statistic(const std::string& name, const Shape& shape, Initializer initializer);

  // All that a model file holds.
  const std::map<std::string, Variable>& named() const { return named_; }
  // All but the statistics and the frozen layers.
  std::vector<Variable> trainable() const;

  // The layers that have parameters, in the order in which they were first used.
  const std::vector<std::string>& layers() const { return layers_; }
  // Graphs that are built from now on leave the layer as it is: its weights, and a batch norm's statistics.
  void freeze(const std::string& layer);
  // Freezes all the layers that there are so far, beyond the reach of unfreeze_all().
  void freeze_for_good() { frozen_ = frozen_for_good_ = {layers_.begin(), layers_.end()}; }
  void unfreeze_all() { frozen_ = frozen_for_good_; }
  bool is_frozen(const std::string& layer) const { return frozen_.contains(layer); }
  bool is_frozen_for_good(const std::string& layer) const { return frozen_for_good_.contains(layer); }

  const Device& device() const { return device_; }
  const RandomKey& key() const { return key_; }

 private:
  Device device_;
  kernels::Random initial_;
  RandomKey key_;
  std::map<std::string, Variable> named_;
  std::vector<std::string> layers_;
  std::set<std::string> statistics_, frozen_, frozen_for_good_;
};

}  // namespace signet
