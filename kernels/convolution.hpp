// The three passes of a convolution. A dense layer is the case of one pixel and one tap.
//
//   x, dx   [batch][window.input][in_channels]
//   y, dy   [batch][window.output()][out_channels]
//   w, dw   [out_channels][window.filter][in_channels], so a row of the view is one tap of one filter
//
// The two operands of a pass have one type. Sums are float32, and a result is written, never added to: as float32,
// or as bf16 if the operands are and the view says so. A batch has fewer than 2^31 pixels.
#pragma once

#include <cstdint>

#include "kernels/activation.hpp"
#include "kernels/batch_norm.hpp"
#include "kernels/pool.hpp"
#include "kernels/recorders.hpp"
#include "kernels/residual.hpp"
#include "kernels/view.hpp"
#include "kernels/window.hpp"

namespace signet::kernels {

enum class ConvPass : std::uint8_t { kForward, kDataGradient, kWeightGradient };

struct ConvShape {
  int batch = 1;
  int in_channels = 1;
  int out_channels = 1;
  Window window;

  SIGNET_HD constexpr Index input_pixels() const { return batch * window.input.volume(); }
  SIGNET_HD constexpr Index output_pixels() const { return batch * window.output().volume(); }
  SIGNET_HD constexpr Index weight_rows() const { return static_cast<Index>(out_channels) * window.taps(); }
  constexpr double flops() const { return 2.0 * output_pixels() * weight_rows() * in_channels; }

  friend constexpr bool operator==(const ConvShape&, const ConvShape&) = default;
};

// What is done to each sum before it is stored, which saves a trip through memory for each part.
struct Epilogue {
  const float* bias = nullptr;  // one for each channel of the result
  Activation activation;
  // The backward pass of the layer below: its activation, and its output, which has the shape of the result.
  Activation gate_activation;
  View gate;
  // Is added before the gate applies. A bf16 result may be rounded first, as it would be if the addition were a kernel.
  Residual residual;

  SIGNET_HD float operator()(float sum, Index pixel, int channel) const {
    const auto here = [&](const View& view) { return view.load(view.offset(pixel, channel)); };
    const float x = bias != nullptr ? sum + bias[channel] : sum;
    const float y = residual ? residual.join(x, here(residual.view), activation) : activation(x);
    return gate ? gate_activation.gradient(y, here(gate)) : y;
  }
};

// The pooling that can be fused with a convolution: Pooling::kRectifiedMax over 2x2 pixels at stride 2, which
// drops an odd last row or column. A call asks for it only where Device::fuses_pooling() allows, and its winners
// start at a multiple of 8 bytes.
SIGNET_HD constexpr Window fused_pool_window(Dims input) {
  return {.input = input, .filter = {1, 2, 2}, .stride = {1, 2, 2}};
}

// On Hopper, the forward pass's operands may be E4M3, and so may its result. Such a tensor has no padding, and its
// channels are a multiple of 16.
struct E4m3Scales {
  // With E4M3 operands, each channel's sums are multiplied by one of these before the epilogue. They, and the bias,
  // are aligned to 8 bytes.
  const float* of_sums = nullptr;
  // An E4M3 result is what RoundToE4m3 with this scale would make of a bf16 one.
  float of_result = 1;
};

struct ConvForward {
  ConvShape shape;
  View x, w, y;
  Epilogue epilogue;
  // When pooled, the epilogue is at most a bias, and y and the winners have the pooled size.
  bool pooled = false;
  std::uint8_t* winners = nullptr;
  // Those of y as it is stored, for the batch norm that follows. The epilogue is then at most a bias.
  BatchStatistics statistics;
  E4m3Scales scales;

  // What a back end records where its kernel does not sum the statistics on the way.
  MeasureBatch measure_result() const { return {static_cast<int>(shape.output_pixels()), y, statistics}; }
};

// In both gradients, given `winners`, dy is the gradient of the pooled output: the kernel spreads it to the winning
// pixels as it loads, so the four times larger tensor never exists.
struct ConvDataGradient {
  ConvShape shape;
  View dy, w, dx;
  Epilogue epilogue;
  const std::uint8_t* winners = nullptr;
  // The sums of the batch norm below, if they are wanted. Its dy is this dx, as it is stored.
  MeasureGradient measure;
};

struct ConvWeightGradient {
  ConvShape shape;
  View x, dy;
  float* dw = nullptr;     // dense
  float* dbias = nullptr;  // the sum of dy over all pixels, if wanted
  const std::uint8_t* winners = nullptr;
};

namespace cpu {
void record(Recorder& recorder, const ConvForward& call);
void record(Recorder& recorder, const ConvDataGradient& call);
void record(Recorder& recorder, const ConvWeightGradient& call);
bool fuses_pooling(ConvPass pass, const ConvShape& shape);
}  // namespace cpu

namespace cuda {
void record(Recorder& recorder, const ConvForward& call);
void record(Recorder& recorder, const ConvDataGradient& call);
void record(Recorder& recorder, const ConvWeightGradient& call);
}  // namespace cuda

}  // namespace signet::kernels
