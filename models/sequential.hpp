// A network that is data, not code: a chain of layers, as a converted Keras Sequential model gives it.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace signet {

enum class LayerKind : std::uint8_t {
  kConv,
  kDepthwise,
  kDense,
  kBatchNorm,
  kMaxPool,
  kAveragePool,
  kGlobalMaxPool,
  kGlobalAveragePool,
  kFlatten,
  kDropout,
  kRelu,
  kSigmoid,
  kTanh,
  kSilu,
};
inline constexpr std::array kLayerKindNames{
    "conv",    "depthwise", "dense", "batch-norm", "max-pool", "average-pool", "global-max-pool", "global-average-pool",
    "flatten", "dropout",   "relu",  "sigmoid",    "tanh",     "silu"};

// Each kind reads only the settings that it has. Pairs are for height and width.
struct SequentialLayer {
  using Pair = std::array<int, 2>;

  LayerKind kind = LayerKind::kFlatten;
  std::string name;
  int channels = 0;
  bool bias = true;
  Pair window{1, 1}, stride{1, 1}, dilation{1, 1};
  bool same = false;  // TensorFlow's SAME, in place of the next two
  Pair pad_before{}, pad_after{};
  float rate = 0;     // of dropout
  float epsilon = 0;  // of batch norm
  float slope = 0;    // of ReLU below zero
  float ceiling = 0;  // of ReLU, or 0 for none
};

}  // namespace signet
