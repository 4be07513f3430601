// The network of "ASL Fingerspelling Classification for Use in Robot Control". docs/asl-cnn.md says which of these
// settings the paper gives, and where the others come from.

#include "models/architecture.hpp"

namespace signet {
namespace {

Tensor body(Layers& layers, Tensor x, const NetworkSettings& /*settings*/) {
  x = relu(layers.conv("conv1", x, 16, 3, {.padding = kSame}));
  x = layers.named("pool1", max_pool(x, 2));
  x = relu(layers.conv("conv2", x, 32, 3, {.padding = kSame}));
  x = layers.named("pool2", max_pool(x, 2));
  x = relu(layers.conv("conv3", x, 64, 3, {.padding = kSame}));
  x = layers.named("pool3", max_pool(x, 2));
  x = layers.dropout("dropout", x, 0.2F);
  x = layers.named("flatten", flatten(x));
  return relu(layers.dense("dense", x, 128));
}

}  // namespace

Architecture asl_cnn() {
  return {.name = "asl-cnn",
          .published_classes = 13,
          .input = {.width = 200, .height = 200, .colours = Colours::in_range(0, 1)},
          .training = {.phases = {{.epochs = 10, .rate = 1e-3F}},
                       .batch = 32,
                       .optimizer = OptimizerKind::kAdam,
                       .augmentation = {.flip = true, .rotation = 36, .zoom = 0.1F, .noise = 2.5F}},
          .body = body,
          .head = "logits"};
}

}  // namespace signet
