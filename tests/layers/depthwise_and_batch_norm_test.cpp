// The two layers that MobileNet adds: against plain loops in float64, fused against unfused, and frozen.

#include <omp.h>

#include "engine/ops/window.hpp"
#include "layers/layers.hpp"
#include "layers/optimizer.hpp"
#include "tests/support/tensors.hpp"

namespace signet::testing {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Doubles = std::vector<double>;
using Tensors = std::vector<Tensor>;

Floats narrow(const Doubles& values) { return {values.begin(), values.end()}; }

// From -limit to limit. bf16 holds these exactly, and their sums up to 256.
Tensor whole_numbers(const Shape& shape, float limit, int seed) {
  Floats values = random_floats(count_of(shape), seed);
  for (float& value : values) value = std::round(value * limit);
  return {shape, values};
}

// Changes nothing; but as a convolution, it has the tensors beside it and their gradients stored as bf16.
Tensor pass_on(const Tensor& x) {
  Shape one_tap(x.rank() - 1, 1);
  one_tap.back() = x.size(-1);
  return depthwise_conv(x, full(one_tap, 1));
}

// y, dx and dw.
std::vector<Floats> depthwise_by_loops(const kernels::Window& window, const Tensor& input, const Floats& w,
                                       const Floats& dy) {
  const Floats x = input.values();
  const int channels = input.size(-1);
  Doubles y(dy.size()), dx(x.size()), dw(w.size());
  for (int out = 0; out < std::ssize(y); ++out) {
    const int channel = out % channels;
    const Index image = out / channels / window.output().volume();
    const kernels::Dims at = window.output().position(out / channels % window.output().volume());
    for (int tap = 0; tap < window.taps(); ++tap) {
      const kernels::Dims source = window.source(at, window.filter.position(tap));
      if (!window.input.contains(source)) continue;
      const Index in = (image * window.input.volume() + window.input.number(source)) * channels + channel;
      y[out] += double{x[in]} * w[tap * channels + channel];
      dx[in] += double{dy[out]} * w[tap * channels + channel];
      dw[tap * channels + channel] += double{dy[out]} * x[in];
    }
  }
  return {narrow(y), narrow(dx), narrow(dw)};
}

using Depthwise = OnEachDevice;
SIGNET_ON_EACH_TIER(Depthwise);

TEST_P(Depthwise, AllPassesMatchPlainLoops) {
  struct Case {
    Shape x;
    PerAxis filter;
    ConvOptions options;
  };
  const std::vector<Case> cases{
      {{3, 30, 31, 8}, {3, 3}, {.padding = kSame}},  // sums in several parts
      {{2, 5, 7, 88}, {3, 3}, {.padding = kSame}},   // two uneven bands of columns
      {{2, 8, 18, 24}, {3, 3}, {.stride = 2, .padding = kSame}},
      {{1, 7, 19, 32}, {3, 3}, {.stride = 2, .padding = {1}}},
      {{2, 6, 11, 8}, {2, 5}, {.stride = {1, 2}, .padding = {{0, 3}, {1, 1}}}},
      {{1, 9, 14, 8}, {3, 3}, {.stride = {2, 3}, .dilation = 2, .padding = {4}}},
      {{1, 7, 8, 8}, {1, 2}, {.stride = 3}},  // some inputs reach no output
      {{2, 4, 5, 6, 16}, {3, 2, 3}, {.stride = {2, 1, 1}, .padding = kSame}},
      {{2, 5, 6, 3}, {3, 3}, {.padding = kSame}},
      {{1, 3, 5, 6, 13}, {2, 3, 3}, {.stride = 2, .padding = kSame}},
  };
  for (const auto& [shape, filter, options] : cases) {
    Shape w_shape = filter.sizes;
    w_shape.push_back(shape.back());
    const Tensor x = whole_numbers(shape, 3, 1);
    const Tensor w = whole_numbers(w_shape, 3, 2);
    const Tensor y = pass_on(depthwise_conv(pass_on(x), w, options));
    const Tensor dy = whole_numbers(y.shape(), 3, 3);
    const Tensors gradients = grad(sum(y * dy), {x, w});
    const auto expected = depthwise_by_loops(ops::window_over("", shape, filter, options), x, w.values(), dy.values());
    for (const Device& device : {exact(), fast()}) {
      EXPECT_EQ(compute({y, gradients[0], gradients[1]}, {device, true, true}), expected) << to_string(shape);
    }
  }
}

TEST_P(Depthwise, TakesOverTheBiasActivationAndGateBesideIt) {
  const Tensors operands{whole_numbers({2, 6, 7, 16}, 2, 1), whole_numbers({3, 3, 16}, 1, 2),
                         whole_numbers({16}, 3, 3)};
  const Tensor hidden = relu6(depthwise_conv(pass_on(operands[0]), operands[1], {.padding = kSame}) + operands[2]);
  const Tensor y = depthwise_conv(hidden, operands[1], {.stride = 2});
  Tensors results = grad(sum(y), operands);
  results.push_back(y);
  EXPECT_EQ(compute(results, {fast()}), compute(results, {Device::open("cpu"), false}));
  EXPECT_THAT(compile({}, results, {}, {fast()}).kernels(), Each(Not(HasSubstr("activat"))));
}

constexpr BatchNormSettings kSettings{.epsilon = 0.01F, .momentum = 0.75F};

// y = relu6(batch_norm(x)), dx, dscale, dshift, and the running statistics, which start at one.
std::vector<Floats> batch_norm_by_loops(const Floats& x, const Floats& scale, const Floats& shift, const Floats& dy) {
  const std::size_t channels = scale.size();
  const double rows = static_cast<double>(x.size()) / channels;
  Doubles y(x.size()), dx(x.size()), dscale(channels), dshift(channels), means, variances;
  for (std::size_t c = 0; c < channels; ++c) {
    double mean = 0, variance = 0;
    for (std::size_t i = c; i < x.size(); i += channels) mean += x[i] / rows;
    for (std::size_t i = c; i < x.size(); i += channels) variance += (x[i] - mean) * (x[i] - mean) / rows;
    const double deviation = std::sqrt(variance + kSettings.epsilon);
    const auto standard = [&](std::size_t i) { return (x[i] - mean) / deviation; };
    const auto gated = [&](std::size_t i) { return y[i] > 0 && y[i] < 6 ? dy[i] : 0.0; };
    for (std::size_t i = c; i < x.size(); i += channels) {
      y[i] = std::clamp(standard(i) * scale[c] + shift[c], 0.0, 6.0);
      dscale[c] += gated(i) * standard(i);
      dshift[c] += gated(i);
    }
    for (std::size_t i = c; i < x.size(); i += channels) {
      dx[i] = scale[c] / deviation * (gated(i) - (dshift[c] + standard(i) * dscale[c]) / rows);
    }
    means.push_back(0.75 + 0.25 * mean);
    variances.push_back(0.75 + 0.25 * variance);
  }
  return {narrow(y), narrow(dx), narrow(dscale), narrow(dshift), narrow(means), narrow(variances)};
}

using BatchNorm = OnEachDevice;
SIGNET_ON_EACH_TIER(BatchNorm);

TEST_P(BatchNorm, TrainingMatchesPlainLoops) {
  for (const Shape& shape : {Shape{3, 30, 31, 8}, {2, 3, 4, 5, 88}, {70, 2, 1, 32}, {2, 5, 7, 13}, {1, 3, 3, 3}}) {
    const Shape vector{shape.back()};
    const Tensor x(shape, (whole_numbers(shape, 40, 1) + whole_numbers(vector, 100, 2)).values());
    const Tensor scale(vector, (5 * random_tensor(vector, 3)).values());
    const Tensor shift = random_tensor(vector, 4);
    const Tensor dy = whole_numbers(shape, 20, 5);
    const auto [normalized, running] =
        batch_norm_training(pass_on(x), scale, shift, {full(vector, 1), full(vector, 1)}, kSettings);
    const Tensor y = pass_on(relu6(normalized));
    const Tensors gradients = grad(sum(y * dy), {x, scale, shift});
    const Tensors results{y, gradients[0], gradients[1], gradients[2], running.mean, running.variance};
    const auto expected = batch_norm_by_loops(x.values(), scale.values(), shift.values(), dy.values());

    const auto expect_close = [&](const CompileOptions& options) {
      const std::vector<Floats> found = compute(results, options);
      for (std::size_t i = 0; i < expected.size(); ++i) {
        const bool rounded = i < 2 && options.device->precision() == Precision::kBfloat16;
        EXPECT_THAT(found[i], is_close_to(expected[i], rounded ? 1.0 / 256 : 1e-5)) << to_string(shape) << " " << i;
      }
    };
    expect_close({exact(), false});
    expect_close({exact(), true, true});
    expect_close({fast(), true, true});
  }
}

// A float32 sum of these squares would be off by many times the variance.
TEST_P(BatchNorm, ALargeMeanDoesNotDrownTheVariance) {
  const Tensor x = whole_numbers({3000, 8}, 2, 1);
  const auto variance_of = [&](const Tensor& values) {
    const Tensor one = full({8}, 1);
    return values_of(batch_norm_training(values, one, one, {one, one}, {.momentum = 0}).running.variance);
  };
  EXPECT_THAT(variance_of(x + 30'000), is_close_to(mean(square(x - mean(x, {0})), {0}).values(), 1e-5));
}

Tensor small_mobilenet(Layers& layers, Tensor x) {
  x = relu6(layers.batch_norm("stem_bn", layers.conv("stem", x, 8, 3, {.stride = 2}, Bias::kWithout)));
  x = relu6(layers.batch_norm("depthwise_bn", layers.depthwise("depthwise", x, 3, {.padding = kSame})));
  x = relu6(layers.batch_norm("pointwise_bn", layers.conv("pointwise", x, 16, 1)));
  return layers.batch_norm("head_bn", layers.dense("head", mean(x, {1, 2}), 5, Bias::kWithout));
}

Parameters random_parameters(const Device& device) {
  Parameters parameters(device);
  Layers layers(parameters, Mode::kInference);
  small_mobilenet(layers, Tensor::input({1, 3, 3, 3}));
  int seed = 0;
  for (const auto& [name, variable] : parameters.named()) {
    const Tensor values = random_tensor(variable.shape(), ++seed);
    variable.assign((name.ends_with("variance") ? values + 1.5F : values).values());
  }
  return parameters;
}

TEST_P(BatchNorm, FoldsIntoTheConvolutionBeforeItAndFollowsItsVariables) {
  for (const Device& device : {exact(), fast()}) {
    Parameters parameters = random_parameters(device);
    Layers layers(parameters, Mode::kInference);
    const Tensor x = Tensor::input({2, 9, 11, 3});
    const Tensor y = small_mobilenet(layers, x);
    Program folded = compile({x}, {y});
    Program plain = compile({x}, {y}, {}, {.fuse = false});
    for (const char* gone : {"multiply", "add", "activate"}) EXPECT_THAT(folded.kernels(), Not(Contains(gone)));
    for (const float stored_mean : {0.5F, -2.0F}) {
      parameters.named().at("depthwise_bn.mean").assign(Floats(8, stored_mean));
      for (Program* program : {&folded, &plain}) program->run({random_floats(x.count(), 1)});
      EXPECT_THAT(folded.output(),
                  is_close_to(plain.output(), device.precision() == Precision::kFloat32 ? 1e-5 : 0.02));
    }
  }
}

TEST(BatchNormInference, UsesTheStoredStatistics) {
  const Statistics stored{Tensor({2}, {1, -2}), Tensor({2}, {3.75F, 0})};
  const Tensor y = batch_norm(Tensor({1, 2}, {5, -1}), Tensor({2}, {3, 4}), Tensor({2}, {1, 0}), stored, {0.25F});
  EXPECT_THAT(y.values(), ElementsAre(7, 8));
}

struct Trained {
  std::map<std::string, Floats> values;
  std::vector<std::string> kernels;
};

Trained one_step(const Device& device, const std::vector<std::string>& frozen, bool fuse, int side = 11) {
  Parameters parameters = random_parameters(device);
  for (const std::string& layer : frozen) parameters.freeze(layer);
  Layers layers(parameters, Mode::kTraining);
  const Tensor y = small_mobilenet(layers, random_tensor({4, side, side, 3}, 1));
  Optimizer optimizer(device, SgdSettings{}, 0.1F);
  const Tensor loss = mean(y * random_tensor(y.shape(), 2));
  Program step = compile({}, {}, optimizer.minimize(loss, parameters.trainable(), layers.updates()), {.fuse = fuse});
  step.run();
  Trained trained{.kernels = step.kernels()};
  for (const auto& [name, variable] : parameters.named()) trained.values[name] = variable.values();
  return trained;
}

TEST_P(BatchNorm, FusedAndUnfusedStepsAgree) {
  for (const std::vector<std::string>& frozen : {std::vector<std::string>{}, {"stem_bn", "depthwise_bn"}}) {
    const Trained fused = one_step(exact(), frozen, true);
    const Trained rounded = one_step(fast(), frozen, true);
    for (const auto& [name, expected] : one_step(Device::open("cpu"), frozen, false).values) {
      EXPECT_THAT(fused.values.at(name), is_close_to(expected, 1e-4)) << name;
      EXPECT_THAT(rounded.values.at(name), is_close_to(expected, 0.02)) << name;
    }
    EXPECT_THAT(fused.kernels, Each(Not(HasSubstr("activat"))));
  }
}

// As in a Siamese network. Each use on its own gives its part of the gradients, and moves the statistics on.
TEST_P(BatchNorm, TrainsWhenItIsUsedTwiceInAPass) {
  const auto loss_of = [](Layers& layers, int use) {
    return mean(small_mobilenet(layers, random_tensor({4, 9, 9, 3}, use)) * random_tensor({4, 5}, use + 2));
  };
  Parameters apart = random_parameters(exact());
  Tensors sums(apart.trainable().size(), 0);
  for (const int use : {1, 2}) {
    Layers layers(apart, Mode::kTraining);
    const Tensors parts = grad(loss_of(layers, use), apart.trainable());
    Program step = compile({}, parts, layers.updates());
    step.run();
    for (int i = 0; i < std::ssize(parts); ++i) sums[i] = sums[i] + Tensor(parts[i].shape(), step.output(i));
  }

  Parameters together = random_parameters(exact());
  Layers layers(together, Mode::kTraining);
  const Tensor first = loss_of(layers, 1), second = loss_of(layers, 2);
  Program step = compile({}, grad(first + second, together.trainable()), layers.updates());
  step.run();
  for (int i = 0; i < std::ssize(sums); ++i) {
    EXPECT_THAT(step.output(i), ::testing::Pointwise(::testing::FloatNear(1e-4F), sums[i].values())) << i;
  }
  for (const auto& [name, variable] : together.named()) {
    EXPECT_THAT(variable.values(), is_close_to(apart.named().at(name).values(), 1e-5)) << name;
  }
}

TEST(BatchNormTraining, HasNoGradientThroughItsRunningStatistics) {
  const Tensor x({2, 1}, {1, 3}), one({1}, {1}), zero({1}, {0});
  const Tensor moved = batch_norm_training(x, one, zero, {zero, one}, {.momentum = 0.5F}).running.mean;
  for (const Tensor& loss : {moved, moved * 2}) {
    EXPECT_THAT(error_of([&] { grad(loss, {x}); }), HasSubstr("only the first result of batch_norm has a gradient"));
  }
  EXPECT_THAT(error_of([&] { grad(argmax(x, 0), {x}); }), HasSubstr("int32 tensor has no gradient"));
  EXPECT_THAT(grad(sum(x * stop_gradient(moved)), {x})[0].values(), ElementsAre(1, 1));
}

TEST(BatchNormTraining, GivesTheSameBitsOnAnyNumberOfThreads) {
  const int usual = omp_get_max_threads();
  const auto on = [&](int threads) {
    omp_set_num_threads(threads);
    const Device cpu = Device::open("cpu");
    omp_set_num_threads(usual);
    return one_step(cpu, {}, true, 81).values;
  };
  EXPECT_EQ(on(1), on(3));
}

TEST(Freezing, KeepsALayerAsItIsAndComputesNoGradientForIt) {
  const Device cpu = Device::open("cpu");
  const Parameters before = random_parameters(cpu);
  const Trained after = one_step(cpu, {"stem", "stem_bn", "depthwise", "depthwise_bn", "pointwise"}, true);
  for (const auto& [name, variable] : before.named()) {
    const bool trains = name.starts_with("pointwise_bn") || name.starts_with("head");
    EXPECT_EQ(after.values.at(name) != variable.values(), trains) << name;
  }
  EXPECT_THAT(after.kernels, Not(Contains("depthwise_weight_gradient")));
  EXPECT_THAT(after.kernels, Contains("batch_norm_gradient").Times(1));
}

TEST(Freezing, GoesByLayersInTheOrderOfTheirUse) {
  Parameters parameters = random_parameters(Device::open("cpu"));
  EXPECT_THAT(parameters.layers(), ElementsAre("stem", "stem_bn", "depthwise", "depthwise_bn", "pointwise",
                                               "pointwise_bn", "head", "head_bn"));
  EXPECT_EQ(parameters.named().size(), 22);
  parameters.freeze("stem_bn");
  EXPECT_EQ(parameters.trainable().size(), 12);
  parameters.unfreeze_all();
  EXPECT_EQ(parameters.trainable().size(), 14);
  EXPECT_THAT(error_of([&] { parameters.freeze("stm"); }), HasSubstr("cannot freeze stm"));
}

TEST(BatchNormLayer, CountsNoStatisticsAndMovesThemAtEachUse) {
  Parameters parameters(Device::open("cpu"));
  Layers layers(parameters, Mode::kTraining);
  for (const float value : {8.0F, 2.0F}) layers.batch_norm("twice", full({1, 3}, value), {.momentum = 0.5F});
  EXPECT_EQ(layers.summary().front().parameters, 6);
  compile({}, {}, layers.updates()).run();
  EXPECT_THAT(parameters.named().at("twice.mean").values(), Each(3));
  EXPECT_THAT(parameters.named().at("twice.variance").values(), Each(0.25));
  EXPECT_THAT(error_of([&] { layers.batch_norm("bad", full({1, 3}, 1), {.epsilon = 0}); }), HasSubstr("epsilon"));
}

}  // namespace
}  // namespace signet::testing
