#include "layers/layers.hpp"

#include <algorithm>

namespace signet {

Tensor Layers::conv(const std::string& name, const Tensor& x, int channels, const PerAxis& filter,
                    const ConvOptions& options) {
  Shape shape = filter.sizes.size() == 1 ? Shape(std::max(x.rank() - 2, 0), filter.sizes[0]) : filter.sizes;
  shape.insert(shape.begin(), channels);
  shape.push_back(x.size(-1));
  const Variable weight = parameters_.get(name + ".weight", shape, glorot_uniform);
  return add_bias(name, signet::conv(x, weight, options), weight);
}

Tensor Layers::dense(const std::string& name, const Tensor& x, int features) {
  const Variable weight = parameters_.get(name + ".weight", {features, x.size(-1)}, glorot_uniform);
  return add_bias(name, linear(x, weight), weight);
}

Tensor Layers::add_bias(const std::string& name, const Tensor& product, const Tensor& weight) {
  const int channels = product.size(-1);
  const Index pixels = product.count() / channels;
  summary_.push_back({name, product.shape(), weight.count() + channels, 2.0 * pixels * weight.count()});
  return product + parameters_.get(name + ".bias", {channels}, zeros);
}

Tensor Layers::dropout(const std::string& name, const Tensor& x, float rate) {
  return named(name, mode_ == Mode::kTraining && rate != 0 ? signet::dropout(x, rate, random()) : x);
}

Tensor Layers::named(const std::string& name, const Tensor& y) {
  summary_.push_back({name, y.shape()});
  return y;
}

RandomStream Layers::random() {
  return mode_ == Mode::kTraining ? parameters_.key().stream(streams_++) : RandomStream{};
}

std::vector<Update> Layers::updates() const {
  return streams_ > 0 ? std::vector{parameters_.key().advance()} : std::vector<Update>{};
}

}  // namespace signet
