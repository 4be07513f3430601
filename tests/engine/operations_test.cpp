// Values against plain loops or worked examples, and every gradient against finite differences.

#include <array>
#include <functional>
#include <numeric>
#include <string>

#include "engine/batch_norm.hpp"
#include "engine/random.hpp"
#include "io/shuffle.hpp"
#include "tests/support/tensors.hpp"

namespace signet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Tensors = std::vector<Tensor>;

using Values = OnEachDevice;
SIGNET_ON_EACH_TIER(Values);

TEST_P(Values, ElementwiseFunctionsMatchFloat64) {
  const Floats x = random_floats(37, 1);
  const auto expect = [&](const Tensor& y, const std::function<double(double)>& function) {
    Floats expected(x.size());
    std::ranges::transform(x, expected.begin(), function);
    EXPECT_THAT(values_of(y), is_close_to(expected, 1e-6));
  };
  const Tensor t({37}, x);
  expect(exp(t), [](double v) { return std::exp(v); });
  expect(log(t + 2), [](double v) { return std::log(v + 2); });
  expect(sqrt(abs(t)), [](double v) { return std::sqrt(std::abs(v)); });
  expect(tanh(3 * t), [](double v) { return std::tanh(3 * v); });
  expect(sigmoid(t * 200), [](double v) { return 1 / (1 + std::exp(-200 * v)); });
  expect(1 / (2 - square(t)), [](double v) { return 1 / (2 - v * v); });
  expect(minimum(maximum(t, -0.25F), 0.5F), [](double v) { return std::clamp(v, -0.25, 0.5); });
  expect(leaky_relu(t, 0.1F), [](double v) { return v > 0 ? v : v / 10; });
  expect(relu6(t * 9), [](double v) { return std::clamp(v * 9, 0.0, 6.0); });
  expect(greater(t, 0), [](double v) { return v > 0; });
}

TEST_P(Values, BroadcastsAsNumPyDoes) {
  const Tensor sums = Tensor({2, 1, 2}, {1, 2, 3, 4}) + Tensor({3, 1}, {10, 20, 30});
  EXPECT_EQ(sums.shape(), (Shape{2, 3, 2}));
  EXPECT_THAT(values_of(sums), ElementsAre(11, 12, 21, 22, 31, 32, 13, 14, 23, 24, 33, 34));
}

TEST_P(Values, ReducesAnySetOfAxes) {
  const Shape shape{3, 70, 11};  // 70 needs two rounds, and 11 a part of a group of lanes
  const Floats x = random_floats(count_of(shape), 2);
  for (int set = 1; set < 8; ++set) {
    std::vector<int> axes;
    Shape kept = shape;
    for (int axis = 0; axis < 3; ++axis) {
      if ((set >> axis & 1) != 0) axes.push_back(axis), kept[axis] = 1;
    }
    std::vector<double> sums(count_of(kept));
    Floats maxima(sums.size(), -1);
    for (int i = 0; i < std::ssize(x); ++i) {
      const int to = (i / 770 % kept[0] * kept[1] + i / 11 % 70 % kept[1]) * kept[2] + i % 11 % kept[2];
      sums[to] += x[i];
      maxima[to] = std::max(maxima[to], x[i]);
    }
    EXPECT_EQ(sum({shape, x}, axes, Reduced::kKeep).shape(), kept);
    EXPECT_THAT(values_of(sum({shape, x}, axes)), is_close_to({sums.begin(), sums.end()}, 1e-5));
    EXPECT_EQ(values_of(max({shape, x}, axes)), maxima);
  }
}

TEST_P(Values, ALongSumKeepsItsPrecision) { EXPECT_NEAR(values_of(mean(full({300'000}, 0.1F)))[0], 0.1, 2e-7); }

TEST_P(Values, ArgmaxTakesTheFirstOfEqualsAndMaxPassesNanOn) {
  const Tensor x({2, 3}, {1, 5, 5, 7, 2, 5});
  EXPECT_THAT(values_of(argmax(x)), ElementsAre(1, 0));
  EXPECT_THAT(values_of(argmax(x, 0)), ElementsAre(1, 0, 0));
  EXPECT_TRUE(std::isnan(values_of(max(Tensor({3}, {1, NAN, 2})))[0]));
}

TEST_P(Values, Rearranges) {
  const Tensor x({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_THAT(values_of(transpose(x)), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(values_of(slice(x, -1, 1, 3)), ElementsAre(2, 3, 5, 6));
  EXPECT_THAT(values_of(concatenate({x, slice(x, 1, 0, 1)}, 1)), ElementsAre(1, 2, 3, 1, 4, 5, 6, 4));
  EXPECT_THAT(values_of(transpose(reshape(x, {1, -1, 2}), {2, 0, 1})), ElementsAre(1, 3, 5, 2, 4, 6));
  EXPECT_THAT(values_of(matmul(x, transpose(x))), ElementsAre(14, 32, 32, 77));
  EXPECT_THAT(values_of(linear(x, slice(x, 0, 0, 1))), ElementsAre(14, 32));
}

TEST_P(Values, RearrangingKeepsEveryBitOfAnInteger) {
  const std::array<std::int32_t, 3> numbers{-1, 0x7FFFFFFF, 16'777'217};
  Program program = compile({}, {slice(Tensor({3}, numbers), 0, 0, 3)}, {}, {exact()});
  program.run();
  EXPECT_TRUE(std::ranges::equal(program.output_bytes(0), HostData(numbers).bytes));
}

TEST_P(Values, PaddingTakesNoPartInPooling) {
  const Tensor x({1, 3, 3, 1}, {-1, -2, -3, -4, -5, -6, -7, -8, -9});
  EXPECT_THAT(values_of(max_pool(x, 2)), ElementsAre(-1));
  EXPECT_THAT(values_of(max_pool(x, 2, {.padding = kSame})), ElementsAre(-1, -3, -7, -9));
  EXPECT_THAT(values_of(average_pool(x, 2, {.padding = kSame})), ElementsAre(-3, -4.5, -7.5, -9));
  EXPECT_THAT(values_of(average_pool(x, {3, 1}, {.stride = 2, .padding = {{1, 0}}})),
              ElementsAre(-2.5, -4.5, -5.5, -7.5));
}

TEST_P(Values, SamePaddingPutsItsOddPixelAfter) {
  const Tensor x({1, 1, 4, 1}, {1, 2, 3, 4});
  const Tensor w({1, 1, 3, 1}, {100, 10, 1});
  EXPECT_THAT(values_of(conv(x, w, {.stride = 2, .padding = kSame})), ElementsAre(123, 340));
  EXPECT_THAT(values_of(conv(x, w, {.dilation = 2, .padding = kSame})), ElementsAre(13, 24, 130, 240));
}

TEST_P(Values, CrossEntropySurvivesHugeLogitsAndFlagsBadLabels) {
  const Tensor logits({3, 2}, {1000, 0, 0, std::log(3.0F), 0, 0});
  const Tensor labels({3}, std::array{1, 1, 2});
  const Floats losses = values_of(cross_entropy(logits, labels));
  EXPECT_FLOAT_EQ(losses[0], 1000);
  EXPECT_NEAR(losses[1], -std::log(0.75), 1e-6);
  EXPECT_TRUE(std::isnan(losses[2]));
  EXPECT_THAT(values_of(softmax(logits)), is_close_to({1, 0, 0.25, 0.75, 0.5, 0.5}, 1e-6));
  EXPECT_THAT(values_of(one_hot(labels, 3)), ElementsAre(0, 1, 0, 0, 1, 0, 0, 0, 1));
}

struct GradientCase {
  const char* name;
  std::vector<Shape> shapes;
  std::function<Tensor(const Tensors&, const RandomKey&)> function;
};

#define OF_X(expression) [](const Tensors& x, [[maybe_unused]] const RandomKey& key) { return expression; }

std::vector<GradientCase> gradient_cases() {
  const auto pad = [](PerAxis before, PerAxis after) { return Padding{std::move(before), std::move(after)}; };
  static const ConvOptions uneven{.stride = {2, 1}, .dilation = {1, 2}, .padding = pad({0, 2}, {1, 1})};
  static const Tensor labels({3}, std::array{4, 0, 2});
  return {
      {"add", {{2, 1, 3}, {4, 1}}, OF_X(x[0] + x[1])},
      {"subtract", {{3}, {2, 3}}, OF_X(x[0] - x[1])},
      {"multiply", {{2, 3}, {}}, OF_X(x[0] * x[1] * x[0])},
      {"divide", {{2, 3}, {2, 1}}, OF_X(x[0] / (x[1] + 3))},
      {"maximum", {{2, 5}, {5}}, OF_X(maximum(x[0], x[1]) + 2 * minimum(x[0], x[1]) + abs(x[1]))},
      {"comparisons", {{6}, {6}}, OF_X(greater(x[0], x[1]) * x[0] + equal(x[0], x[1]) + x[1])},
      {"exp_log_sqrt", {{9}}, OF_X(exp(x[0]) * log(x[0] + 3) + sqrt(x[0] + 3))},
      {"tanh_sigmoid", {{9}}, OF_X(tanh(x[0]) + sigmoid(-x[0]))},
      {"activations", {{10}}, OF_X(relu(x[0]) + leaky_relu(x[0], 0.1F) + activate(x[0], {0, 0.4F}))},
      {"sum", {{2, 3, 4}}, OF_X(sum(x[0], {0, 2}) * mean(x[0]))},
      {"max", {{2, 3, 4}}, OF_X(max(x[0], {0, -1}, Reduced::kKeep) + max(x[0], {1}, Reduced::kKeep))},
      {"reshape_transpose", {{2, 3, 4}}, OF_X(flatten(transpose(x[0], {1, 2, 0})))},
      {"broadcast", {{3, 1}}, OF_X(broadcast_to(x[0], {2, 3, 4}))},
      {"slice", {{3, 5}}, OF_X(slice(x[0], 1, 1, 4) * slice(slice(x[0], 0, 2, 3), 1, 0, 3))},
      {"concatenate", {{2, 1, 3}, {2, 2, 3}}, OF_X(concatenate({x[0], x[1], x[0]}, 1))},
      {"matmul", {{2, 3, 4}, {4, 5}}, OF_X(matmul(x[0], x[1]))},
      {"linear", {{3, 4}, {5, 4}, {5}}, OF_X(linear(x[0], x[1]) + x[2])},
      {"conv_2d", {{2, 5, 4, 2}, {3, 3, 2, 2}, {3}}, OF_X(conv(x[0], x[1], uneven) + x[2])},
      {"conv_3d", {{1, 3, 4, 3, 2}, {2, 2, 3, 2, 2}}, OF_X(conv(x[0], x[1], {.stride = 2, .padding = kSame}))},
      {"conv_second_order", {{1, 4, 3, 2}, {2, 2, 2, 2}}, OF_X(([&] {
         const Tensors first = grad(mean(square(conv(x[0], x[1], uneven))), x);
         return concatenate({flatten(first[0]), reshape(first[1], {1, -1})}, 1);
       }()))},
      {"depthwise_2d", {{2, 5, 4, 3}, {3, 2, 3}, {3}}, OF_X(depthwise_conv(x[0], x[1], uneven) + x[2])},
      {"depthwise_3d",
       {{1, 2, 2, 3, 8}, {2, 2, 3, 8}},
       OF_X(depthwise_conv(x[0], x[1], {.stride = 2, .padding = kSame}))},
      {"batch_norm_training", {{3, 2, 8}, {8}, {8}}, OF_X(batch_norm_training(x[0], x[1], x[2], {x[1], x[2]}).y)},
      {"batch_norm_stored", {{4, 3}, {3}, {3}, {3}, {3}}, OF_X(batch_norm(x[0], x[1], x[2], {x[3], x[4] + 2}))},
      {"max_pool", {{2, 5, 4, 2}}, OF_X(max_pool(x[0], 2))},
      {"max_pool_overlapping", {{1, 3, 4, 4, 2}}, OF_X(max_pool(x[0], 3, {.stride = {1, 2, 1}, .padding = kSame}))},
      {"rectified_pool", {{1, 4, 5, 4}}, OF_X(max_pool(relu(x[0]), {1, 2}, {.stride = 1}))},
      {"average_pool", {{1, 3, 4, 5, 1}}, OF_X(average_pool(x[0], {2, 3, 2}, {.stride = {1, 2, 3}, .padding = {1}}))},
      {"softmax", {{3, 5}}, OF_X(softmax(x[0]) + log_softmax(x[0]))},
      {"cross_entropy", {{3, 5}}, OF_X(cross_entropy(x[0], labels))},
      {"dropout", {{20}}, OF_X(dropout(x[0], 0.4F, key.stream(0)))},
  };
}

// Evenly spaced values in (-1, 1), in a random order. None is within a small step of another, or of zero, so a
// difference quotient never straddles a kink.
std::vector<Floats> spaced_values(const std::vector<Shape>& shapes) {
  Floats all(200);
  for (int i = 0; i < 200; ++i) all[i] = (static_cast<float>(i) - 99.5F) / 100;
  io::Random random(1);
  io::shuffle(all, random);
  std::vector<Floats> values;
  for (const Shape& shape : shapes) {
    values.emplace_back(all.end() - count_of(shape), all.end());
    all.resize(all.size() - count_of(shape));
  }
  return values;
}

// The slope of the weighted sum of the function's outputs, for each element of input `which`. It is taken on the
// CPU without fusion, and summed in float64.
Floats finite_differences(const GradientCase& test, const Floats& weights, int which) {
  constexpr float kStep = 1.0F / 256;
  const Device cpu = Device::open("cpu");
  Tensors inputs;
  for (const Shape& shape : test.shapes) inputs.push_back(Tensor::input(shape));
  Program program = compile(inputs, {test.function(inputs, RandomKey(cpu, 1))}, {}, {cpu, false});
  const std::vector<Floats> values = spaced_values(test.shapes);
  for (int i = 0; i < std::ssize(values); ++i) program.feed(i, values[i]);
  const auto loss_at = [&](std::size_t element, float step) {
    Floats moved = values[which];
    moved[element] += step;
    program.feed(which, moved);
    program.run();
    return std::inner_product(weights.begin(), weights.end(), program.output().begin(), 0.0, std::plus(),
                              std::multiplies<double>());
  };
  Floats slopes(values[which].size());
  for (std::size_t i = 0; i < slopes.size(); ++i)
    slopes[i] = static_cast<float>((loss_at(i, kStep) - loss_at(i, -kStep)) / (2 * kStep));
  return slopes;
}

using Gradients = OnEachDevice;
SIGNET_ON_EACH_TIER(Gradients);

TEST_P(Gradients, AgreeWithFiniteDifferences) {
  const Device device = exact();
  for (const GradientCase& test : gradient_cases()) {
    Tensors inputs;
    for (const Floats& values : spaced_values(test.shapes)) inputs.emplace_back(test.shapes[inputs.size()], values);
    const Tensor y = test.function(inputs, RandomKey(device, 1));
    const Floats weights = random_floats(y.count(), 3);
    const std::vector<Floats> gradients = compute(grad(sum(y * Tensor(y.shape(), weights)), inputs), {device});
    for (int i = 0; i < std::ssize(inputs); ++i) {
      EXPECT_THAT(gradients[i], is_close_to(finite_differences(test, weights, i), 1e-3))
          << test.name << ", input " << i;
    }
  }
}

// A distance is guarded so. The root's own gradient at 0 is infinite.
TEST_P(Gradients, StopAtAFlatPieceEvenIfInfinite) {
  const auto gradient_of_root = [&](const Tensor& guarded, const Tensor& x) {
    return compute(grad(sum(sqrt(guarded)), {x}), {exact()}).front();
  };
  const Tensor x({3}, {-1, -INFINITY, 4});
  EXPECT_THAT(compute({relu(x)}, {exact()}).front(), ElementsAre(0, 0, 4));
  EXPECT_THAT(gradient_of_root(relu(x), x), ElementsAre(0, 0, 0.25));
  EXPECT_THAT(gradient_of_root(maximum(x, 0), x), ElementsAre(0, 0, 0.25));

  // Here the gate is the epilogue of a data gradient.
  const Tensor rows({2, 1}, {-1, 1});
  EXPECT_THAT(gradient_of_root(linear(relu(rows), Tensor({1, 1}, {4})), rows), ElementsAre(0, 1));
}

TEST(Grad, IsZeroWhereNothingFlows) {
  const Tensor x({2}, {1, 2});
  const Tensor unused({2}, {3, 4});
  const Tensors gradients = grad(sum(x * stop_gradient(x)), {x, unused});
  EXPECT_THAT(gradients[0].values(), ElementsAre(1, 2));
  EXPECT_THAT(gradients[1].values(), ElementsAre(0, 0));
}

TEST(Grad, RefusesToMissAnEvaluatedPath) {
  const Tensor x = 3;
  const Tensor other = 5;
  const Tensor squared = x * x;
  EXPECT_EQ(squared.item(), 9);
  const Tensor doubled = squared * 2;
  EXPECT_EQ(doubled.item(), 18);
  EXPECT_THAT(error_of([&] { grad(doubled + x, {x}); }), HasSubstr("let go of its history"));
  EXPECT_EQ(grad(doubled * other, {other})[0].item(), 18);
}

TEST(Shapes, ErrorsNameTheOperationAndTheShapes) {
  const Tensor x = Tensor::input({2, 5, 5, 3});
  EXPECT_THAT(error_of([&] { x + Tensor::input({4}); }), HasSubstr("[2, 5, 5, 3] and [4] do not broadcast"));
  EXPECT_THAT(error_of([&] { reshape(x, {-1, 4}); }), HasSubstr("reshape: [2, 5, 5, 3] cannot become [-1, 4]"));
  EXPECT_THAT(error_of([&] { conv(x, Tensor::input({8, 3, 3, 4})); }),
              HasSubstr("conv: filters of shape [8, 3, 3, 4]"));
  EXPECT_THAT(error_of([&] { conv(x, Tensor::input({8, 7, 7, 3})); }), HasSubstr("does not fit"));
  EXPECT_THAT(error_of([&] { depthwise_conv(x, Tensor::input({3, 3, 4})); }), HasSubstr("depthwise_conv: filters"));
  EXPECT_THAT(error_of([&] { batch_norm(x, 1, 0, {0, 1}); }), HasSubstr("needs one float32 for each channel"));
  EXPECT_THAT(error_of([&] { max_pool(x, 2, {.stride = 0}); }), HasSubstr("max_pool: the stride"));
  EXPECT_THAT(error_of([&] { slice(x, 1, 3, 6); }), HasSubstr("slice: 3 to 6"));
  EXPECT_THAT(error_of([&] { sum(x, {4}); }), HasSubstr("has no axis 4"));
  EXPECT_THAT(error_of([&] { Tensor({2}, {1, 2, 3}); }), HasSubstr("needs 2 float32 values, but was given 3"));
  EXPECT_THAT(error_of([&] { grad(x, {x}); }), HasSubstr("must be one number"));
  EXPECT_THAT(error_of([&] { (x * 2).values(); }), HasSubstr("has no value"));
}

}  // namespace
}  // namespace signet::testing
