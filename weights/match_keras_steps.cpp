// A whole Keras model says what it computes, and weights of the right names and shapes may belong to another network.

#include <fmt/core.h>

#include "weights/keras_sequential.hpp"
#include "weights/match.hpp"

namespace signet::weights {
namespace {

// These are in the words of read_keras_steps().
using Steps = std::vector<std::string>;
constexpr const char* kPadding = "ZeroPadding2D by [[0,1],[0,1]]";
constexpr const char* kNorm = "BatchNormalization with epsilon 0.001";
constexpr const char* kProduct = "Dense or 1x1 Conv2D";

std::string convolution(const char* kind, int stride, const char* padding) {
  return fmt::format("{0} with strides [{1},{1}] and {2} padding", kind, stride, padding);
}

// Each list ends with the last layer that takes weights from the file: what follows that is replaced.
Steps vgg16_steps(const Match& match) {
  Steps steps, pending;
  const auto add = [&](const std::string& layer) {
    steps.append_range(pending);
    steps.push_back(layer);
    pending = {"relu"};
  };
  for (const int convolutions : {2, 2, 3, 3, 3}) {
    for (int i = 0; i < convolutions; ++i) add(convolution("Conv2D", 1, "same"));
    pending.emplace_back("MaxPooling2D of [2,2] with strides [2,2] and valid padding");
  }
  for (const char* weight : {"fc1.weight", "fc2.weight", "predictions.weight"}) {
    if (match.sources.contains(weight)) add(kProduct);
  }
  return steps;
}

Steps mobilenet_steps(const Match& match, bool padded_first, bool whole) {
  // Older versions of Keras pad in a layer of its own, which is the same where the sides are even.
  const InputRecipe& input = match.architecture.input;
  Steps steps = padded_first && input.width % 2 == 0 && input.height % 2 == 0
                    ? Steps{kPadding, convolution("Conv2D", 2, "valid"), kNorm}
                    : Steps{convolution("Conv2D", 2, "same"), kNorm};
  for (const int stride : {1, 2, 1, 2, 1, 2, 1, 1, 1, 1, 1, 2, 1}) {
    steps.emplace_back("relu6");
    if (stride == 2) steps.emplace_back(kPadding);
    steps.append_range(
        Steps{convolution("DepthwiseConv2D", stride, stride == 2 ? "valid" : "same"), kNorm, "relu6", kProduct, kNorm});
  }
  if (whole) steps.append_range(Steps{"relu6", "GlobalAveragePooling2D", kProduct});
  return steps;
}

}  // namespace

void check_keras_steps(const std::string& config, const Match& match) {
  const std::vector<KerasStep> theirs = read_keras_steps(config);
  if (theirs.empty()) return;
  const std::string_view name = match.architecture.name;
  const bool whole = match.sources.contains(match.architecture.head + ".weight");
  Steps ours = name == "vgg16" ? vgg16_steps(match) : mobilenet_steps(match, theirs[0].does == kPadding, whole);
  if (whole) ours.append_range(Steps{"softmax", "nothing more"});
  for (std::size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
    if (theirs[i].does == ours[i]) continue;
    throw std::runtime_error(
        fmt::format("is not {0}: its layer {1} computes {2}, where {0} has {3}. To take its weights all the same, save "
                    "them alone, with save_weights()",
                    name, theirs[i].layer, theirs[i].does, ours[i]));
  }
}

}  // namespace signet::weights
