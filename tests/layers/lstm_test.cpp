// tests/frameworks/check_video_models.py compares the LSTM with Keras's and PyTorch's.

#include "layers/layers.hpp"
#include "tests/support/tensors.hpp"

namespace signet::testing {
namespace {

using ::testing::HasSubstr;

// The same recurrence in plain operations, whose gradients the engine works out.
Tensor plain_lstm(const Tensor& drive, const Tensor& recurrent, GateFunction function) {
  const int units = recurrent.size(1);
  const auto gate = [&](const Tensor& z) {
    return function == GateFunction::kSigmoid ? sigmoid(z) : minimum(maximum(0.2F * z + 0.5F, 0), 1);
  };
  Tensor hidden = full({drive.size(0), 1, units}, 0), cell = hidden;
  std::vector<Tensor> steps;
  for (int t = 0; t < drive.size(1); ++t) {
    const Tensor z = slice(drive, 1, t, t + 1) + linear(hidden, recurrent);
    const auto block = [&](int i) { return slice(z, 2, i * units, (i + 1) * units); };
    cell = gate(block(1)) * cell + gate(block(0)) * tanh(block(2));
    hidden = steps.emplace_back(gate(block(3)) * tanh(cell));
  }
  return concatenate(steps, 1);
}

using Lstms = OnEachDevice;
SIGNET_ON_EACH_TIER(Lstms);

TEST_P(Lstms, MatchPlainOperationsWhenStacked) {
  struct Case {
    int batch, steps, units;
    GateFunction gate;
  };
  for (const auto [batch, steps, units, gate] :
       {Case{2, 4, 3, GateFunction::kHardSigmoid}, Case{5, 3, 13, GateFunction::kSigmoid},
        Case{1, 1, 8, GateFunction::kSigmoid}, Case{3, 2, 64, GateFunction::kSigmoid}}) {
    SCOPED_TRACE(units);
    const Tensor drive = random_tensor({batch, steps, 4 * units}, 1) * 3;
    const Tensor weights = random_tensor({4 * units, units}, 2) / std::sqrt(static_cast<float>(units));
    const auto results = [&, gate = gate](const auto& recurrence) {
      const Tensor y = recurrence(linear(recurrence(drive, weights, gate), weights), weights, gate);
      std::vector<Tensor> all = grad(sum(y * random_tensor(y.shape(), 3)), std::vector{drive, weights});
      all.push_back(y);
      return all;
    };
    const std::vector<Floats> expected = compute(results(plain_lstm), {Device::open("cpu")});
    const std::vector<Tensor> fused = results([](const auto&... arguments) { return lstm(arguments...).hidden; });
    for (const Device& device : {exact(), fast()}) {
      const std::vector<Floats> found = compute(fused, {.device = device, .separate_buffers = true});
      const double share = device.precision() == Precision::kFloat32 ? 1e-5 : 2e-2;
      for (std::size_t i = 0; i < found.size(); ++i) EXPECT_THAT(found[i], is_close_to(expected[i], share)) << i;
    }
  }
}

TEST(LstmLayer, TakesTwoLaunchesForEachStepOfEachPass) {
  const auto launches = [](int steps) {
    Parameters parameters(Device::open("cpu"));
    Layers layers(parameters, Mode::kTraining);
    const Tensor x = Tensor::input({8, steps, 6});
    const Tensor loss = sum(sum(layers.lstm("lstm", x, 5), {2}));
    return compile({x}, grad(loss, parameters.trainable())).kernels().size();
  };
  EXPECT_EQ(launches(7) - launches(4), 3 * 2 * 2);
}

TEST(LstmLayer, StartsAsKerasDoes) {
  Parameters parameters(Device::open("cpu"), 1);
  Layers layers(parameters, Mode::kInference);
  layers.lstm("lstm", Tensor::input({1, 2, 3}), 32);
  const Variable recurrent = parameters.named().at("lstm.recurrent");
  Floats identity(32 * 32), bias(128);
  for (int i = 0; i < 32; ++i) identity[i * 33] = bias[32 + i] = 1;
  EXPECT_THAT(matmul(transpose(recurrent), recurrent).values(), is_close_to(identity, 1e-5));
  // The elements of a random orthogonal matrix are close to Gaussian, with a variance of 1 / 128.
  EXPECT_NEAR(mean(square(square(recurrent))).item() * 128 * 128, 3, 0.3);
  EXPECT_EQ(parameters.named().at("lstm.bias").values(), bias);
  EXPECT_THAT(error_of([&] { layers.lstm("flat", Tensor::input({1, 3}), 4); }), HasSubstr("[batch, steps, features]"));
}

}  // namespace
}  // namespace signet::testing
