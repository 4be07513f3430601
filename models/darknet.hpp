// A detector that is data, not code: the sections of a Darknet .cfg.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/boxes.hpp"
#include "layers/layers.hpp"

namespace signet {

enum class Section : std::uint8_t {
  kConvolutional,
  kMaxPool,
  kAveragePool,  // over the whole picture
  kShortcut,     // adds an earlier layer
  kRoute,        // joins the channels of earlier layers
  kUpsample,
  kScaleChannels,  // multiplies an earlier layer by the one before this
  kDropout,
  kYolo,  // reads the convolution before it as a head
};
inline constexpr std::array kSectionNames{"convolutional", "maxpool",        "avgpool", "shortcut", "route",
                                          "upsample",      "scale_channels", "dropout", "yolo"};

enum class DarknetActivation : std::uint8_t { kLinear, kLeaky, kRelu, kRelu6, kLogistic, kSwish, kMish };
inline constexpr std::array kDarknetActivationNames{"linear", "leaky", "relu", "relu6", "logistic", "swish", "mish"};

// Each section reads only the settings that it has.
struct DarknetLayer {
  Section section = Section::kConvolutional;
  int filters = 1;
  int size = 1, stride = 1;
  int padding = 0;  // of a convolution on each side, and of a pool on both together
  int groups = 1;   // a route takes only part `group` of so many
  int group = 0;
  bool batch_norm = false;
  DarknetActivation activation = DarknetActivation::kLinear;
  std::vector<int> from;  // the numbers of earlier layers
  float probability = 0;  // of dropout

  std::vector<Anchor> anchors;  // of all heads, in pixels of the input
  std::vector<int> mask;        // which of them are this head's
  float reach = 1;
  kernels::Matching matching{.ignore_above = 0.5F};

  int line = 0;  // in the .cfg, for messages
};

struct Darknet {
  std::vector<DarknetLayer> layers;
  int classes = 0;
  float distance_power = 0;  // as in Suppression

  // Gives the convolutions before the heads as many filters as that takes.
  void set_classes(int count);
  // Their names.
  std::vector<std::string> head_layers() const;
};

// A convolution's layers of parameters are named by its number in the network: "conv12" and "conv12_bn".
// One with groups, unless it is depthwise, is a convolution for each: "conv12_group0" and so on.
std::string convolution_name(int number);

// From a batch of prepared photos to the heads, in the order of their sections.
std::vector<YoloHead> darknet_heads(Layers& layers, const Tensor& prepared, const Darknet& network);

// How many residual blocks work at each of the backbone's five sizes.
using ResidualGroups = std::array<int, 5>;
inline constexpr ResidualGroups kDarknet53{1, 2, 8, 8, 4};
inline constexpr ResidualGroups kDarknet71{4, 8, 8, 8, 4};

// YOLOv3's three heads, with its anchors for COCO, on such a backbone.
Darknet yolov3(const ResidualGroups& groups, int classes);

}  // namespace signet
