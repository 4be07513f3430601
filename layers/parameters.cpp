#include "layers/parameters.hpp"

#include <cmath>

namespace signet {

std::vector<float> zeros(const Shape& shape, kernels::Random /*random*/) { return std::vector<float>(count_of(shape)); }

std::vector<float> glorot_uniform(const Shape& shape, kernels::Random random) {
  const Index count = count_of(shape);
  const Index fans = count / shape.at(0) + count / shape.back();
  const float limit = std::sqrt(6 / static_cast<float>(fans));
  std::vector<float> values(count);
  for (Index i = 0; i < count; ++i) values[i] = limit * random.symmetric(i);
  return values;
}

Parameters::Parameters(const Device& device, std::uint64_t seed)
    : device_(device), initial_(kernels::Random{seed}.stream(1)), key_(device, seed) {}

Variable Parameters::get(const std::string& name, const Shape& shape, Initializer initializer) {
  if (!named_.contains(name)) {
    named_[name] =
        Variable(device_, {shape}, [=, random = initial_.stream(named_.size())] { return initializer(shape, random); });
  }
  const Variable& parameter = named_[name];
  if (parameter.shape() != shape) {
    throw ShapeError(name + " has shape " + to_string(parameter.shape()) + ", but is now needed as " +
                     to_string(shape));
  }
  return parameter;
}

std::vector<Variable> Parameters::all() const {
  std::vector<Variable> variables;
  variables.reserve(named_.size());
  for (const auto& [name, variable] : named_) variables.push_back(variable);
  return variables;
}

}  // namespace signet
