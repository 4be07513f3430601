// Schorr's first two systems: a frozen MobileNet makes features of each frame, or of each field of flow, and two LSTMs
// read them in order.

#include "models/architecture.hpp"

namespace signet {
namespace {

// The LSTMs are as wide as the features, which at MobileNet's full width is Schorr's 1024.
Tensor body(Layers& layers, Tensor x, const NetworkSettings& /*settings*/) {
  constexpr LstmSettings kAsInKeras2{.gate = GateFunction::kHardSigmoid, .input_dropout = 0.5F};
  const int steps = x.size(1), units = x.size(2);
  x = layers.lstm("lstm_1", x, units, kAsInKeras2);
  x = layers.lstm("lstm_2", x, units, kAsInKeras2);
  return layers.named("last_step", flatten(slice(x, 1, steps - 1, steps)));
}

}  // namespace

Architecture mobilenet_lstm() {
  const Architecture frames = mobilenet();
  InputRecipe input = schorr_clips();
  input.clip->flow_channels = 3;
  const TrainingRecipe recipe{.phases = {{.epochs = 100, .rate = 1e-4F}}, .batch = 16};
  return {.name = "mobilenet-lstm",
          .published_classes = 20,
          .input = input,
          .training = recipe,
          .fine_tuning = recipe,
          .settings = frames.settings,
          .frame_body = frames.body,
          .frame_network = frames.name,
          .body = body,
          .head = "logits"};
}

}  // namespace signet
