// Configuration D of Simonyan and Zisserman, "Very Deep Convolutional Networks for Large-Scale Image Recognition".
// The layers have the names that Keras gives them.

#include <fmt/core.h>

#include "models/architecture.hpp"

namespace signet {
namespace {

Tensor block(Layers& layers, int number, Tensor x, int convolutions, int channels) {
  for (int i = 1; i <= convolutions; ++i) {
    x = relu(layers.conv(fmt::format("block{}_conv{}", number, i), x, channels, 3, {.padding = kSame}));
  }
  return layers.named(fmt::format("block{}_pool", number), max_pool(x, 2));
}

Tensor body(Layers& layers, Tensor x, const NetworkSettings& /*settings*/) {
  x = block(layers, 1, x, 2, 64);
  x = block(layers, 2, x, 2, 128);
  x = block(layers, 3, x, 3, 256);
  x = block(layers, 4, x, 3, 512);
  x = block(layers, 5, x, 3, 512);
  x = layers.named("flatten", flatten(x));
  x = layers.dropout("dropout1", relu(layers.dense("fc1", x, 4096)), 0.5F);
  return layers.dropout("dropout2", relu(layers.dense("fc2", x, 4096)), 0.5F);
}

}  // namespace

Architecture vgg16() {
  return {.name = "vgg16",
          .published_classes = 1000,
          .input = {.width = 224, .height = 224, .colours = kImageNetColours},
          .training = {.phases = {{.epochs = 20, .rate = 1e-4F}},
                       .batch = 32,
                       .optimizer = OptimizerKind::kAdam,
                       .schedule = RateSchedule::kOneCycle,
                       .augmentation = {.flip = true, .rotation = 17, .zoom = 0.2F}},
          .body = body,
          .head = "predictions",
          .top = {"fc1", "fc2"}};
}

}  // namespace signet
