#include "layers/layers.hpp"

#include "layers/optimizer.hpp"
#include "layers/rate_schedule.hpp"
#include "tests/support/tensors.hpp"

namespace signet::testing {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;

constexpr std::array kRates{0.1F, 0.1F, 0.05F, 0.2F, 0.01F};

// Five steps on the sum of fourth powers, of a matrix and a vector that start alike.
std::array<Floats, 2> descend(const Device& device, const OptimizerSettings& settings, const Floats& start) {
  const Variable matrix(device, {1, static_cast<int>(start.size())}, start);
  const Variable vector(device, {static_cast<int>(start.size())}, start);
  Optimizer optimizer(device, settings, kRates[0]);
  const Tensor loss = sum(square(square(matrix)) + square(square(vector))) / 4;
  // Two Programs take turns, as those of a full and a last batch do.
  std::array steps{compile({}, {}, optimizer.minimize(loss, {matrix, vector})),
                   compile({}, {}, optimizer.minimize(loss, {matrix, vector}))};
  for (std::size_t i = 0; i < kRates.size(); ++i) {
    optimizer.set_rate(kRates[i]);
    steps[i % 2].run();
  }
  return {matrix.values(), vector.values()};
}

using Optimizers = OnEachDevice;
SIGNET_ON_EACH_TIER(Optimizers);

TEST_P(Optimizers, AdamFollowsKerasAndSparesVectorsItsDecay) {
  const Floats start = random_floats(19, 1);
  const std::array<Floats, 2> results = descend(exact(), AdamSettings{.epsilon = 1e-3F, .weight_decay = 0.1F}, start);
  for (const int is_vector : {0, 1}) {
    Floats expected;
    for (double w : start) {
      double m = 0;
      double v = 0;
      for (int t = 1; t <= std::ssize(kRates); ++t) {
        const double g = w * w * w;
        m = 0.9 * m + 0.1 * g;
        v = 0.999 * v + 0.001 * g * g;
        w -= kRates[t - 1] * 0.1 * (1 - is_vector) * w;
        w -= kRates[t - 1] * std::sqrt(1 - std::pow(0.999, t)) / (1 - std::pow(0.9, t)) * m / (std::sqrt(v) + 1e-3);
      }
      expected.push_back(static_cast<float>(w));
    }
    EXPECT_THAT(results[is_vector], is_close_to(expected, 1e-5));
  }
}

TEST_P(Optimizers, SgdFollowsPyTorch) {
  const Floats start = random_floats(19, 2);
  Floats expected;
  for (double w : start) {
    double velocity = 0;
    for (const float rate : kRates) {
      velocity = 0.8 * velocity + w * w * w + 0.1 * w;
      w -= rate * velocity;
    }
    expected.push_back(static_cast<float>(w));
  }
  EXPECT_THAT(descend(exact(), SgdSettings{0.8F, 0.1F}, start)[0], is_close_to(expected, 1e-5));
}

TEST(RateSchedules, PassThroughTheirLandmarks) {
  EXPECT_EQ(rate_factor(RateSchedule::kConstant, 0.7), 1);
  EXPECT_FLOAT_EQ(rate_factor(RateSchedule::kCosine, 0), 1);
  EXPECT_FLOAT_EQ(rate_factor(RateSchedule::kCosine, 1.0 / 3), 0.75);
  EXPECT_FLOAT_EQ(rate_factor(RateSchedule::kOneCycle, 0), 0.04);
  EXPECT_FLOAT_EQ(rate_factor(RateSchedule::kOneCycle, 0.3), 1);
  EXPECT_FLOAT_EQ(rate_factor(RateSchedule::kOneCycle, 0.65), 0.5);
  EXPECT_NEAR(rate_factor(RateSchedule::kOneCycle, 1), 0, 1e-9);
}

TEST(Layers, StartAsKerasDoesAndShareParametersByName) {
  Parameters parameters(Device::open("cpu"), 1);
  Layers layers(parameters, Mode::kInference);
  const Tensor x = Tensor::input({1, 8, 8, 16});
  EXPECT_EQ(layers.conv("first", x, 32, 3).shape(), (Shape{1, 6, 6, 32}));
  layers.conv("first", x, 32, 3);
  ASSERT_EQ(parameters.trainable().size(), 2);
  EXPECT_THAT(error_of([&] { layers.conv("first", x, 8, 3); }), HasSubstr("first.weight has shape [32, 3, 3, 16]"));

  const Variable weight = parameters.named().at("first.weight");
  const double limit = std::sqrt(6.0 / (9 * 16 + 9 * 32));
  EXPECT_NEAR(max(abs(weight)).item(), limit, limit / 200);
  EXPECT_NEAR(mean(square(weight)).item(), limit * limit / 3, limit * limit / 60);
  EXPECT_THAT(parameters.named().at("first.bias").values(), Each(0));
}

TEST(Layers, DropOutOnlyInTraining) {
  Parameters parameters(Device::open("cpu"));
  Layers inference(parameters, Mode::kInference);
  Layers training(parameters, Mode::kTraining);
  EXPECT_THAT(inference.dropout("drop", full({50}, 1), 0.5F).values(), Each(1));
  EXPECT_THAT(training.dropout("drop", full({50}, 1), 0.5F).values(), Each(::testing::AnyOf(0, 2)));
  EXPECT_EQ(inference.updates().size(), 0);
  EXPECT_EQ(training.updates().size(), 1);
}

}  // namespace
}  // namespace signet::testing
