#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "engine/random.hpp"
#include "engine/variable.hpp"

namespace signet {

// Fills a new parameter. Filters and matrices are [outputs, ..., inputs].
using Initializer = std::vector<float> (*)(const Shape& shape, kernels::Random random);

std::vector<float> zeros(const Shape& shape, kernels::Random random);
// Keras's default: uniform within sqrt(6 / (fan in + fan out)).
std::vector<float> glorot_uniform(const Shape& shape, kernels::Random random);

// A network's weights by name, and its random state. Every graph that is built of the network shares them.
class Parameters {
 public:
  explicit Parameters(const Device& device, std::uint64_t seed = 0);

  // Makes the parameter when it is first asked for. It takes no memory until something runs.
  Variable get(const std::string& name, const Shape& shape, Initializer initializer);

  const std::map<std::string, Variable>& named() const { return named_; }
  std::vector<Variable> all() const;

  const Device& device() const { return device_; }
  const RandomKey& key() const { return key_; }

 private:
  Device device_;
  kernels::Random initial_;
  RandomKey key_;
  std::map<std::string, Variable> named_;
};

}  // namespace signet
