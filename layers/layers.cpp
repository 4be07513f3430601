#include "layers/layers.hpp"

#include <algorithm>

namespace signet {
namespace {

// [(depth,) height, width, channels]
Shape filter_shape(const Tensor& x, const PerAxis& filter) {
  Shape shape = filter.sizes.size() == 1 ? Shape(std::max(x.rank() - 2, 0), filter.sizes[0]) : filter.sizes;
  shape.push_back(x.size(-1));
  return shape;
}

Shape stacked(int count, Shape shape) {
  shape.insert(shape.begin(), count);
  return shape;
}

// Keras starts depthwise filters as it would a single filter over all channels.
std::vector<float> depthwise_glorot(const Shape& shape, kernels::Random random) {
  return glorot_uniform(stacked(1, shape), random);
}

}  // namespace

Tensor Layers::conv(const std::string& name, const Tensor& x, int channels, const PerAxis& filter,
                    const ConvOptions& options, Bias bias) {
  const Variable weight = parameters_.get(name + ".weight", stacked(channels, filter_shape(x, filter)), glorot_uniform);
  return finish_product(name, signet::conv(x, weight, options), weight, bias);
}

Tensor Layers::depthwise(const std::string& name, const Tensor& x, const PerAxis& filter, const ConvOptions& options,
                         Bias bias) {
  const Variable weight = parameters_.get(name + ".weight", filter_shape(x, filter), depthwise_glorot);
  return finish_product(name, depthwise_conv(x, weight, options), weight, bias);
}

Tensor Layers::dense(const std::string& name, const Tensor& x, int features, Bias bias) {
  const Variable weight = parameters_.get(name + ".weight", {features, x.size(-1)}, glorot_uniform);
  return finish_product(name, linear(x, weight), weight, bias);
}

Tensor Layers::finish_product(const std::string& name, const Tensor& product, const Tensor& weight, Bias bias) {
  const int channels = product.size(-1);
  const Index pixels = product.count() / channels;
  summary_.push_back({name, product.shape(), weight.count(), 2.0 * pixels * weight.count()});
  if (bias == Bias::kWithout) return product;
  summary_.back().parameters += channels;
  return product + parameters_.get(name + ".bias", {channels}, zeros);
}

Tensor Layers::batch_norm(const std::string& name, const Tensor& x, const BatchNormSettings& settings) {
  const Shape vector{x.size(-1)};
  const Variable scale = parameters_.get(name + ".scale", vector, ones);
  const Variable shift = parameters_.get(name + ".shift", vector, zeros);
  const Statistics stored{parameters_.statistic(name + ".mean", vector, zeros),
                          parameters_.statistic(name + ".variance", vector, ones)};
  summary_.push_back({name, x.shape(), scale.count() + shift.count()});
  if (mode_ == Mode::kInference || parameters_.is_frozen(name)) {
    return signet::batch_norm(x, scale, shift, stored, settings);
  }
  // A layer that is used twice in a pass moves its statistics twice.
  Statistics& running = running_.try_emplace(name, stored).first->second;
  const Normalized normalized = batch_norm_training(x, scale, shift, running, settings);
  running = normalized.running;
  return normalized.y;
}

Tensor Layers::dropout(const std::string& name, const Tensor& x, float rate) {
  return named(name, mode_ == Mode::kTraining && rate != 0 ? signet::dropout(x, rate, random()) : x);
}

Tensor Layers::named(const std::string& name, const Tensor& y) {
  summary_.push_back({name, y.shape()});
  return y;
}

RandomStream Layers::random() {
  return mode_ == Mode::kTraining ? parameters_.key().stream(streams_++, skipped_) : RandomStream{};
}

std::vector<Update> Layers::updates() const {
  std::vector<Update> updates;
  if (streams_ > 0) updates.push_back(parameters_.key().advance());
  for (const auto& [name, running] : running_) {
    updates.push_back({parameters_.named().at(name + ".mean"), running.mean});
    updates.push_back({parameters_.named().at(name + ".variance"), running.variance});
  }
  return updates;
}

}  // namespace signet
