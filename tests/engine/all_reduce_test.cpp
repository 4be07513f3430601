// On a real GPU these run NCCL, in a world of one. tests/cli/processes_test.cpp has worlds of several.

#include "engine/all_reduce.hpp"

#include <set>

#include "engine/random.hpp"
#include "tests/support/spy.hpp"
#include "tests/support/tensors.hpp"

namespace signet::testing {
namespace {

// As if a second rank brought the same values. NCCL does not ask it to sum.
struct Twins final : Ranks {
  void sum(std::span<float> values) override {
    for (float& value : values) value *= 2;
    factor = 2;
  }

  float factor = 1;
};

// The gradients of four dense layers, each of 16 KiB, from the first to the last.
std::vector<Tensor> some_gradients(const Device& device, const Tensor& input) {
  std::vector<Variable> weights;
  Tensor x = input;
  for (int layer = 0; layer < 4; ++layer) {
    x = tanh(linear(x, weights.emplace_back(device, Shape{64, 64}, random_floats(64 * 64, layer))));
  }
  return grad(sum(square(x)), weights);
}

bool waits_for(const std::vector<kernels::Step>& steps, int later, int earlier) {
  std::set<int> reached{later};
  for (int step = later; step > earlier; --step) {
    if (reached.contains(step)) reached.insert(steps[step].after.begin(), steps[step].after.end());
  }
  return reached.contains(earlier);
}

template <class Call>
std::vector<int> places_of(const std::vector<kernels::Step>& steps) {
  std::vector<int> places;
  for (int step = 0; step < std::ssize(steps); ++step) {
    if (std::holds_alternative<Call>(steps[step].call)) places.push_back(step);
  }
  return places;
}

using AllReduce = OnEachDevice;
SIGNET_ON_EACH_TIER(AllReduce);

TEST_P(AllReduce, SumsEachTensorAndLeavesThoseThatAreStillNeeded) {
  const Device device = exact();
  std::vector<Tensor> own = some_gradients(device, random_tensor({8, 64}, 9));
  own.push_back(own[0]);
  own.push_back(Variable(device, {3}, random_floats(3, 1)));
  const std::vector<Floats> expected = compute(own, {device});

  const auto ranks = std::make_shared<Twins>();
  std::vector<Tensor> results = all_reduce(own, ranks, 20'000);
  results.insert(results.end(), {own[1] + results[1], own.back()});
  const std::vector<Floats> found = compute(results, {device});
  const auto times = [](Floats values, float factor) {
    for (float& value : values) value *= factor;
    return values;
  };
  for (std::size_t i = 0; i < own.size(); ++i) EXPECT_EQ(found[i], times(expected[i], ranks->factor)) << i;
  EXPECT_THAT(found[own.size()], is_close_to(times(expected[1], 1 + ranks->factor), 1e-6));
  EXPECT_EQ(found.back(), expected.back());
}

TEST_P(AllReduce, BucketsGoInOrderWhileTheBackwardPassGoesOn) {
  const auto spy = std::make_shared<Spy>(backend);
  const Device device(spy, fast().precision());
  const Tensor x = Tensor::input({64, 64});
  std::vector<Tensor> totals;
  for (const Tensor& gradient : all_reduce(some_gradients(device, x), std::make_shared<Twins>(), 20'000)) {
    totals.push_back(sum(gradient));
  }
  compile({x}, totals).run({random_floats(x.count(), 9)});

  const std::vector<int> buckets = places_of<kernels::AllReduce>(spy->steps);
  const std::vector<int> gradients = places_of<kernels::ConvWeightGradient>(spy->steps);
  ASSERT_EQ(buckets.size(), 2);
  ASSERT_EQ(gradients.size(), 4);
  EXPECT_TRUE(waits_for(spy->steps, buckets[1], buckets[0]));
  EXPECT_TRUE(waits_for(spy->steps, buckets[0], gradients[1]));
  for (const int later : {gradients[2], gradients[3]}) {
    EXPECT_FALSE(waits_for(spy->steps, buckets[0], later));
    EXPECT_FALSE(waits_for(spy->steps, later, buckets[0]));
  }
}

TEST_P(AllReduce, AllRanksBuildAgainIfOneMust) {
  if (GetParam() != kernels::Tier::kCpu) GTEST_SKIP() << "NCCL would wait for the second rank";
  struct Pair final : Ranks {
    int count() const override { return 2; }
    void sum(std::span<float> values) override { values[0] += of_other; }

    float of_other = 0;
  };
  const auto spy = std::make_shared<Spy>(backend);
  const auto ranks = std::make_shared<Pair>();
  Program program = compile({}, all_reduce(some_gradients(Device(spy, Precision::kFloat32), full({8, 64}, 1)), ranks));
  program.run();
  for (const bool other_must : {false, true, false}) {
    spy->steps.clear();
    ranks->of_other = other_must ? 1 : 0;
    program.run();
    EXPECT_EQ(!spy->steps.empty(), other_must);
  }
}

TEST_P(AllReduce, ARankDrawsTheRandomNumbersOfItsPartOfTheBatch) {
  const Device device = exact();
  const RandomKey key(device, 1);
  const Augmentation augmentation{.flip = true, .rotation = 20, .noise = 9};
  const auto drawn = [&](int first, int count) {
    const Tensor photos({count, 3, 3, 3}, std::vector<std::uint8_t>(count * 27, 100));
    const Tensor x = sample_photos(photos, {.augmentation = augmentation, .random = key.stream(0, first)});
    return compute({dropout(x, 0.5F, key.stream(1, first))}, {device}).front();
  };
  const Floats whole = drawn(0, 5);
  for (int first = 1; first < 5; ++first) {
    EXPECT_EQ(drawn(first, 5 - first), Floats(whole.begin() + first * 27, whole.end())) << first;
  }
}

}  // namespace
}  // namespace signet::testing
