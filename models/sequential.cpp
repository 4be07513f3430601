#include <fmt/core.h>

#include <cmath>

#include "models/architecture.hpp"

namespace signet {
namespace {

constexpr std::size_t kMaxLayers = 1000;

PerAxis both(const SequentialLayer::Pair& pair) { return {pair[0], pair[1]}; }

Tensor apply(Layers& layers, const SequentialLayer& layer, const Tensor& x) {
  const std::string& name = layer.name;
  const PerAxis window = both(layer.window);
  const ConvOptions options{
      both(layer.stride), both(layer.dilation), {both(layer.pad_before), both(layer.pad_after), layer.same}};
  const Bias bias = layer.bias ? Bias::kWith : Bias::kWithout;
  switch (layer.kind) {
    case LayerKind::kConv:
      return layers.conv(name, x, layer.channels, window, options, bias);
    case LayerKind::kDepthwise:
      return layers.depthwise(name, x, window, options, bias);
    case LayerKind::kDense:
      return layers.dense(name, x, layer.channels, bias);
    case LayerKind::kBatchNorm:
      return layers.batch_norm(name, x, {.epsilon = layer.epsilon});
    case LayerKind::kMaxPool:
      return layers.named(name, max_pool(x, window, {options.stride, options.padding}));
    case LayerKind::kAveragePool:
      return layers.named(name, average_pool(x, window, {options.stride, options.padding}));
    case LayerKind::kGlobalMaxPool:
      return layers.named(name, max(x, {1, 2}));
    case LayerKind::kGlobalAveragePool:
      return layers.named(name, mean(x, {1, 2}));
    case LayerKind::kFlatten:
      return layers.named(name, flatten(x));
    case LayerKind::kDropout:
      return layers.dropout(name, x, layer.rate);
    case LayerKind::kRelu:
      return activate(x, {layer.slope, layer.ceiling > 0 ? layer.ceiling : INFINITY});
    case LayerKind::kSigmoid:
      return sigmoid(x);
    case LayerKind::kTanh:
      return tanh(x);
    case LayerKind::kSilu:
      return x * sigmoid(x);
  }
  throw std::logic_error("a layer of no known kind");
}

Tensor body(Layers& layers, Tensor x, const NetworkSettings& settings) {
  if (settings.layers.empty()) {
    throw std::invalid_argument("sequential has no layers of its own: they come with a converted Keras model");
  }
  if (settings.layers.size() > kMaxLayers) {
    throw std::invalid_argument(fmt::format("it has more than the limit of {} layers", kMaxLayers));
  }
  for (const SequentialLayer& layer : settings.layers) {
    try {
      x = apply(layers, layer, x);
    } catch (const ShapeError& error) {
      throw ShapeError(fmt::format("in the layer {}, {}", layer.name, error.what()));
    }
  }
  return x.rank() == 2 ? x : flatten(x);
}

}  // namespace

Architecture sequential() {
  return {.name = "sequential",
          .published_classes = 0,
          .input = {.width = 1, .height = 1, .colours = Colours::in_range(0, 1)},
          .body = body,
          .head = "head"};
}

}  // namespace signet
