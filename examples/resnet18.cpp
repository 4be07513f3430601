// A network that Signet does not ship, built from its layers and given timm's trained weights.
//
//   example-resnet18 model.safetensors PHOTO...
//
// The weights are https://huggingface.co/timm/resnet18.a1_in1k/resolve/main/model.safetensors. For each photo this
// prints the five likeliest of ImageNet's classes, by number, with their probabilities.

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "tasks/predict.hpp"
#include "tasks/sample_store.hpp"
#include "weights/layouts.hpp"

using namespace signet;

namespace {

// The layers have timm's names, which is all that loading its weights takes.
Tensor conv_and_norm(Layers& layers, const std::string& conv, const std::string& norm, const Tensor& x, int channels,
                     int filter, int stride) {
  const Tensor y = layers.conv(conv, x, channels, filter, {.stride = stride, .padding = {filter / 2}}, Bias::kWithout);
  return layers.batch_norm(norm, y, {.epsilon = 1e-5F});
}

Tensor residual_block(Layers& layers, const std::string& name, Tensor x, int channels, int stride) {
  Tensor y = relu(conv_and_norm(layers, name + ".conv1", name + ".bn1", x, channels, 3, stride));
  y = conv_and_norm(layers, name + ".conv2", name + ".bn2", y, channels, 3, 1);
  if (stride > 1) x = conv_and_norm(layers, name + ".downsample.0", name + ".downsample.1", x, channels, 1, stride);
  return relu(x + y);
}

Tensor body(Layers& layers, Tensor x, const NetworkSettings& /*settings*/) {
  x = relu(conv_and_norm(layers, "conv1", "bn1", x, 64, 7, 2));
  x = max_pool(x, 3, {.stride = 2, .padding = {1}});
  for (int stage = 1; stage <= 4; ++stage) {
    const int channels = 32 << stage;
    x = residual_block(layers, fmt::format("layer{}.0", stage), x, channels, stage == 1 ? 1 : 2);
    x = residual_block(layers, fmt::format("layer{}.1", stage), x, channels, 1);
  }
  return mean(x, {1, 2});
}

void classify(const std::filesystem::path& weights_file, const std::vector<std::filesystem::path>& photos) {
  constexpr int kClasses = 1000;
  const InputRecipe input{.width = 224, .height = 224, .crop = 0.95, .colours = kImageNetColours};
  Model model({.name = "resnet18", .body = body, .head = "fc"}, numbered_classes(kClasses), input,
              Device::open("auto", Precision::kFloat32));
  weights::load_torch_weights(weights_file, model);

  tasks::predict_files(model, photos, [&](const tasks::FilePrediction& result) {
    if (!result.problem.empty()) throw std::runtime_error(result.problem);
    std::vector<int> labels = tasks::in_order(kClasses);
    std::ranges::sort(labels, std::greater(), [&](int label) { return result.prediction.log_probabilities[label]; });
    fmt::print("{}", photos[result.file].native());
    for (int i = 0; i < 5; ++i) fmt::print("\t{} {:.7f}", labels[i], result.prediction.probability(labels[i]));
    fmt::print("\n");
  });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::fputs("Usage: example-resnet18 model.safetensors PHOTO...\n", stderr);
    return 2;
  }
  try {
    classify(argv[1], {argv + 2, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "resnet18: %s\n", error.what());
    return 1;
  }
}
