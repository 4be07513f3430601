// Table 1 of Howard et al., "MobileNets: Efficient Convolutional Neural Networks for Mobile Vision Applications".
// The layers have the names that Keras gives them.

#include <fmt/core.h>

#include "models/architecture.hpp"

namespace signet {
namespace {

struct Block {
  int stride, channels;
};

// clang-format off
constexpr Block kBlocks[] = {{1, 64},
                             {2, 128}, {1, 128},
                             {2, 256}, {1, 256},
                             {2, 512}, {1, 512}, {1, 512}, {1, 512}, {1, 512}, {1, 512},
                             {2, 1024}, {1, 1024}};
// clang-format on

// Keras's momentum of 0.99 would leave the running statistics far behind in a run of a few hundred steps.
constexpr BatchNormSettings kNormalization{.epsilon = 1e-3F, .momentum = 0.9F};

Tensor body(Layers& layers, Tensor x, const NetworkSettings& settings) {
  const auto thinned = [&](int channels) { return static_cast<int>(channels * *settings.width); };
  const auto normalize = [&](const std::string& name, const Tensor& y) {
    return relu6(layers.batch_norm(name + "_bn", y, kNormalization));
  };
  x = normalize("conv1", layers.conv("conv1", x, thinned(32), 3, {.stride = 2, .padding = kSame}, Bias::kWithout));
  for (int number = 1; const auto [stride, channels] : kBlocks) {
    const std::string depthwise = fmt::format("conv_dw_{}", number);
    const std::string pointwise = fmt::format("conv_pw_{}", number++);
    const Padding padding{.before = stride == 2 ? 0 : 1, .after = 1};
    x = normalize(depthwise, layers.depthwise(depthwise, x, 3, {.stride = stride, .padding = padding}, Bias::kWithout));
    x = normalize(pointwise, layers.conv(pointwise, x, thinned(channels), 1, {}, Bias::kWithout));
  }
  return layers.dropout("dropout", layers.named("pool", mean(x, {1, 2})), 1e-3F);
}

}  // namespace

Architecture mobilenet() {
  return {.name = "mobilenet",
          .published_classes = 1000,
          .input = {.width = 224, .height = 224, .colours = Colours::in_range(-1, 1)},
          .training = {.phases = {{.epochs = 30, .rate = 2e-3F}},
                       .batch = 32,
                       .optimizer = OptimizerKind::kAdam,
                       .schedule = RateSchedule::kOneCycle,
                       .augmentation = {.flip = true, .rotation = 17, .zoom = 0.2F}},
          .fine_tuning = {.phases = {{.epochs = 20, .rate = 2e-3F}},
                          .batch = 32,
                          .optimizer = OptimizerKind::kAdam,
                          .schedule = RateSchedule::kOneCycle,
                          .augmentation = {.flip = true,
                                           .rotation = 17,
                                           .zoom = 0.2F,
                                           .shift = 0.07F,
                                           .brightness = 0.4F,
                                           .colour = 0.1F}},
          .settings = {.width = 1},
          .body = body,
          .head = "conv_preds"};
}

}  // namespace signet
