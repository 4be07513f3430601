#include "models/darknet.hpp"

#include <fmt/core.h>

#include "models/architecture.hpp"

namespace signet {
namespace {

// Darknet's momentum of 0.99 would leave the running statistics far behind in a run of a few hundred steps.
constexpr BatchNormSettings kNormalization{.epsilon = 1e-5F, .momentum = 0.9F};
constexpr int kMaxGroups = 64;  // unless the convolution is depthwise

Tensor activated(const Tensor& x, DarknetActivation activation) {
  // clang-format off
  switch (activation) {
    case DarknetActivation::kLinear:   return x;
    case DarknetActivation::kLeaky:    return leaky_relu(x, 0.1F);
    case DarknetActivation::kRelu:     return relu(x);
    case DarknetActivation::kRelu6:    return relu6(x);
    case DarknetActivation::kLogistic: return sigmoid(x);
    case DarknetActivation::kSwish:    return x * sigmoid(x);
    case DarknetActivation::kMish:     return x * tanh(log(exp(minimum(x, 20)) + 1));  // by 20 the tanh is 1
  }
  // clang-format on
  throw std::logic_error("an activation of no known kind");
}

// One of `parts` equal ranges of channels.
Tensor part_of(const Tensor& x, int part, int parts) {
  if (parts == 1) return x;
  if (x.size(3) % parts != 0) throw ShapeError(fmt::format("{} channels make no {} groups", x.size(3), parts));
  const int width = x.size(3) / parts;
  return slice(x, 3, part * width, (part + 1) * width);
}

Tensor joined(const std::vector<Tensor>& parts) { return parts.size() == 1 ? parts[0] : concatenate(parts, 3); }

Tensor convolve(Layers& layers, const std::string& name, const DarknetLayer& layer, const Tensor& x) {
  const ConvOptions options{.stride = layer.stride, .padding = {layer.padding}};
  const Bias bias = layer.batch_norm ? Bias::kWithout : Bias::kWith;
  if (layer.groups == 1) return layers.conv(name, x, layer.filters, layer.size, options, bias);
  if (layer.groups == x.size(3) && layer.groups == layer.filters) {
    return layers.depthwise(name, x, layer.size, options, bias);
  }
  if (layer.groups > kMaxGroups || layer.filters % layer.groups != 0) {
    throw ShapeError(fmt::format("groups must be one for each channel and filter, or at most {} that share out the {}",
                                 kMaxGroups, layer.filters));
  }
  std::vector<Tensor> parts(layer.groups);
  for (int group = 0; group < layer.groups; ++group) {
    parts[group] = layers.conv(fmt::format("{}_group{}", name, group), part_of(x, group, layer.groups),
                               layer.filters / layer.groups, layer.size, options, bias);
  }
  return joined(parts);
}

// Each pixel becomes a square of them.
Tensor upsample(const Tensor& x, int factor) {
  const auto [batch, height, width, channels] = std::array{x.size(0), x.size(1), x.size(2), x.size(3)};
  if (std::max(height, width) > kMaxInputSide / factor) {
    throw ShapeError(fmt::format("it makes more than {} pixels a side", kMaxInputSide));
  }
  const Tensor squares = broadcast_to(reshape(x, {batch, height, 1, width, 1, channels}),
                                      {batch, height, factor, width, factor, channels});
  return reshape(squares, {batch, height * factor, width * factor, channels});
}

// `x` is the output of the layer before, and `earlier` holds those of all layers so far.
Tensor apply(Layers& layers, const DarknetLayer& layer, const Tensor& x, const std::vector<Tensor>& earlier) {
  const auto number = static_cast<int>(earlier.size());
  const std::string name = fmt::format("{}{}", kSectionNames.at(static_cast<std::size_t>(layer.section)), number);
  const auto other = [&](const Shape& needed) {
    const Tensor& tensor = earlier.at(layer.from.at(0));
    if (x.shape() != needed) {
      throw ShapeError(fmt::format("{} does not go with {}", to_string(x.shape()), to_string(tensor.shape())));
    }
    return tensor;
  };
  switch (layer.section) {
    case Section::kConvolutional: {
      const Tensor y = convolve(layers, convolution_name(number), layer, x);
      return layer.batch_norm ? layers.batch_norm(convolution_name(number) + "_bn", y, kNormalization) : y;
    }
    case Section::kMaxPool: {
      const Padding padding{layer.padding / 2, layer.padding - layer.padding / 2};
      return layers.named(name, max_pool(x, layer.size, {layer.stride, padding}));
    }
    case Section::kAveragePool:
      return layers.named(name, mean(x, {1, 2}, Reduced::kKeep));
    case Section::kShortcut:
      return layers.named(name, x + other(earlier.at(layer.from.at(0)).shape()));
    case Section::kScaleChannels:
      return layers.named(name, other({x.size(0), 1, 1, earlier.at(layer.from.at(0)).size(3)}) * x);
    case Section::kRoute: {
      std::vector<Tensor> parts;
      parts.reserve(layer.from.size());
      for (const int source : layer.from) parts.push_back(part_of(earlier.at(source), layer.group, layer.groups));
      return layers.named(name, joined(parts));
    }
    case Section::kUpsample:
      return layers.named(name, upsample(x, layer.stride));
    case Section::kDropout:
      return layers.dropout(name, x, layer.probability);
    case Section::kYolo:
      return layers.named(name, x);
  }
  throw std::logic_error("a section of no known kind");
}

}  // namespace

std::string convolution_name(int number) { return fmt::format("conv{}", number); }

void Darknet::set_classes(int count) {
  classes = count;
  for (std::size_t i = 1; i < layers.size(); ++i) {
    if (layers[i].section != Section::kYolo) continue;
    layers[i - 1].filters = static_cast<int>(layers[i].mask.size()) * (kernels::kFirstClass + count);
  }
}

std::vector<std::string> Darknet::head_layers() const {
  std::vector<std::string> names;
  for (int i = 1; i < std::ssize(layers); ++i) {
    if (layers[i].section == Section::kYolo) names.push_back(convolution_name(i - 1));
  }
  return names;
}

std::vector<YoloHead> darknet_heads(Layers& layers, const Tensor& prepared, const Darknet& network) {
  std::vector<YoloHead> heads;
  std::vector<Tensor> outputs;
  Tensor x = layers.named("input", prepared);
  for (const DarknetLayer& layer : network.layers) {
    try {
      x = outputs.emplace_back(activated(apply(layers, layer, x, outputs), layer.activation));
    } catch (const ShapeError& error) {
      const std::string line = layer.line > 0 ? fmt::format(" on line {}", layer.line) : "";
      throw ShapeError(fmt::format("in layer {}, the [{}]{}, {}", outputs.size(),
                                   kSectionNames.at(static_cast<std::size_t>(layer.section)), line, error.what()));
    }
    if (layer.section != Section::kYolo) continue;
    YoloHead& head = heads.emplace_back(YoloHead{x, layer.anchors, layer.mask, layer.reach, layer.matching});
    for (Anchor& anchor : head.anchors) {
      anchor.width /= static_cast<float>(prepared.size(2));
      anchor.height /= static_cast<float>(prepared.size(1));
    }
  }
  return heads;
}

Architecture darknet() {
  constexpr Augmentation kAugmentation{.flip = true, .zoom = 0.25F, .shift = 0.1F, .brightness = 0.3F, .colour = 0.1F};
  return {.name = "darknet",
          .published_classes = 0,
          .input = {.width = 416, .height = 416, .colours = Colours::in_range(0, 1)},
          .training = {.phases = {{.epochs = 100, .rate = 2e-3F}},
                       .batch = 16,
                       .schedule = RateSchedule::kOneCycle,
                       .augmentation = kAugmentation},
          .fine_tuning = {.phases = {{.epochs = 10, .rate = 1e-4F}},
                          .batch = 16,
                          .schedule = RateSchedule::kOneCycle,
                          .augmentation = kAugmentation}};
}

}  // namespace signet
