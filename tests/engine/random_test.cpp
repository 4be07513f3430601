// Dropout and the augmentation of photos.

#include "engine/random.hpp"

#include <array>
#include <numbers>
#include <numeric>

#include "tests/support/tensors.hpp"

namespace signet::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsNan;

constexpr int kHeight = 9;
constexpr int kWidth = 13;

// Red grows with x and green with y, so a pixel tells where it was sampled.
Tensor ramp_photo() {
  std::vector<std::uint8_t> bytes;
  for (int y = 0; y < kHeight; ++y) {
    for (int x = 0; x < kWidth; ++x)
      bytes.insert(bytes.end(), {static_cast<std::uint8_t>(x), static_cast<std::uint8_t>(y), 100});
  }
  return {{1, kHeight, kWidth, 3}, bytes};
}

double reflected(double at, int size) {
  while (at < -0.5 || at > size - 0.5) at = at < 0 ? -1 - at : 2 * size - 1 - at;
  return std::clamp(at, 0.0, size - 1.0);
}

using Randomness = OnEachDevice;
SIGNET_ON_EACH_TIER(Randomness);

TEST_P(Randomness, DropoutDrawsAfreshEachStepAndAlikeOnEveryDevice) {
  const auto two_steps = [](const Device& device, int seed) {
    const RandomKey key(device, seed);
    const Tensor ones = full({4001}, 1);
    Program program =
        compile({}, {dropout(ones, 0.2F, key.stream(0)), dropout(ones, 0.2F, key.stream(1))}, {key.advance()});
    program.run();
    std::vector<Floats> masks{program.output(0), program.output(1)};
    program.run();
    masks.push_back(program.output(0));
    return masks;
  };
  const std::vector<Floats> masks = two_steps(exact(), 1);
  EXPECT_EQ(masks, two_steps(Device::open("cpu"), 1));
  EXPECT_NE(masks[0], two_steps(exact(), 2)[0]);
  for (const int i : {0, 1, 2}) {
    EXPECT_NEAR(std::ranges::count(masks[i], 0.0F), 800, 100);
    EXPECT_EQ(std::ranges::count(masks[i], 0.0F) + std::ranges::count(masks[i], 1.25F), 4001);
    const Floats& other = masks[(i + 1) % 3];
    EXPECT_NEAR(std::inner_product(other.begin(), other.end(), masks[i].begin(), 0.0) / 4001, 1, 0.05);  // independent
  }
}

TEST_P(Randomness, PhotosArePickedAndScaled) {
  const Tensor photos({2, 1, 1, 3}, std::array<std::uint8_t, 6>{0, 2, 4, 10, 20, 254});
  const auto picked = [&](const std::vector<int>& picks) {
    return sample_photos(photos, {Tensor({static_cast<int>(picks.size())}, picks), Colours::in_range(-1, 126.5F)});
  };
  EXPECT_THAT(values_of(picked({1, 0, 1})), ElementsAre(4, 9, 126, -1, 0, 1, 4, 9, 126));
  EXPECT_THAT(values_of(picked({2, -1})), Each(IsNan()));
  // A product makes the batch bf16, where it has four channels to a pixel.
  const Tensor identity = one_hot(Tensor({3}, {0, 1, 2}), 3);
  EXPECT_EQ(compute({linear(sample_photos(ramp_photo(), {}), identity)}, {fast()})[0], ramp_photo().values());
}

TEST_P(Randomness, PhotosTakeTheColoursThatTheNetworkWants) {
  const Tensor photo({1, 1, 3, 3}, std::array<std::uint8_t, 9>{255, 0, 0, 10, 200, 30, 255, 255, 255});
  EXPECT_THAT(values_of(sample_photos(photo, {.colours = {Channels::kBgr, {1, 2, 3}, {-1, -2, -3}}})),
              ElementsAre(-1, -2, 762, 29, 398, 27, 254, 508, 762));
  const Tensor grey = sample_photos(photo, {.colours = {Channels::kGrey}});
  EXPECT_THAT(values_of(grey), ElementsAre(76, 124, 255));  // as Pillow's convert("L")
  EXPECT_THAT(compute({linear(grey, full({1, 1}, 1))}, {fast()})[0], ElementsAre(76, 124, 255));
}

TEST_P(Randomness, EachPhotoIsFlippedTurnedAndZoomedWithinItsLimits) {
  constexpr int kBatch = 100;
  const Device device = exact();
  const PhotoSampling sampling{.picks = Tensor({kBatch}, std::vector<int>(kBatch)),
                               .augmentation = {.flip = true, .rotation = 36, .zoom = 0.3F},
                               .random = RandomKey(device, 1).stream(0)};
  const Floats batch = sample_photos(ramp_photo(), sampling).values();
  int flipped = 0;
  std::vector<double> angles, scales;
  for (int n = 0; n < kBatch; ++n) {
    const auto seen = [&](int x, int y, int axis) { return batch[((n * kHeight + y) * kWidth + x) * 3 + axis]; };
    // The centre stays, and its two neighbours give the whole warp.
    const std::array<double, 2> right{seen(7, 4, 0) - 6, seen(7, 4, 1) - 4};
    const std::array<double, 2> down{seen(6, 5, 0) - 6, seen(6, 5, 1) - 4};
    flipped += right[0] < 0 ? 1 : 0;
    angles.push_back(std::atan2(right[1], down[1]) * 180 / std::numbers::pi);
    scales.push_back(std::hypot(right[0], right[1]));
    ASSERT_NEAR(std::hypot(down[0], down[1]), scales.back(), 1e-4);
    ASSERT_NEAR(right[0] * down[0] + right[1] * down[1], 0, 1e-4);
    for (int pixel = 0; pixel < kHeight * kWidth; ++pixel) {
      const int x = pixel % kWidth;
      const int y = pixel / kWidth;
      ASSERT_NEAR(seen(x, y, 0), reflected(6 + (x - 6) * right[0] + (y - 4) * down[0], kWidth), 1e-3);
      ASSERT_NEAR(seen(x, y, 1), reflected(4 + (x - 6) * right[1] + (y - 4) * down[1], kHeight), 1e-3);
    }
  }
  EXPECT_NEAR(flipped, 50, 15);
  EXPECT_NEAR(std::ranges::min(angles), -34, 2.01);
  EXPECT_NEAR(std::ranges::max(angles), 34, 2.01);
  EXPECT_NEAR(std::ranges::min(scales), 0.72, 0.021);
  EXPECT_NEAR(std::ranges::max(scales), 1.28, 0.021);
}

TEST_P(Randomness, EachPhotoIsShiftedAndLitWithinItsLimits) {
  constexpr int kBatch = 200;
  const auto centres = [&](const Augmentation& limits) {
    const Tensor batch = sample_photos(ramp_photo(), {.picks = Tensor({kBatch}, std::vector<int>(kBatch)),
                                                      .augmentation = limits,
                                                      .random = RandomKey(exact(), 2).stream(0)});
    return flatten(slice(slice(batch, 1, 4, 5), 2, 6, 7));
  };
  const Tensor plain({3}, {6, 4, 100});
  const auto expect_spread = [&](const Tensor& changes, const Floats& limits) {
    EXPECT_THAT(max(changes, {0}).values(), is_close_to(limits, 0.04));
    EXPECT_THAT(max(-changes, {0}).values(), is_close_to(limits, 0.04));
  };
  expect_spread(centres({.shift = 0.25F}) - plain, {kWidth / 4.0F, kHeight / 4.0F, 0});
  const Tensor lit = centres({.brightness = 0.4F}) / plain - 1;
  expect_spread(lit, {0.4F, 0.4F, 0.4F});
  EXPECT_LT(max(abs(lit - mean(lit, {1}, Reduced::kKeep))).item(), 1e-5);
  const Tensor tinted = centres({.colour = 0.2F}) / plain - 1;
  expect_spread(tinted, {0.2F, 0.2F, 0.2F});
  EXPECT_GT(max(abs(tinted - mean(tinted, {1}, Reduced::kKeep))).item(), 0.1);
  EXPECT_EQ(max(centres({.brightness = 0.99F, .colour = 0.99F})).item(), 255);
}

TEST_P(Randomness, NoiseIsGaussian) {
  const Tensor grey({2, 70, 70, 3}, std::vector<std::uint8_t>(29'400, 128));
  Floats noise =
      (sample_photos(grey, {.augmentation = {.noise = 5}, .random = RandomKey(exact(), 1).stream(0)}) - 128).values();
  std::ranges::sort(noise);
  double distance = 0;  // Kolmogorov's, which chance keeps under 0.0095 in 99 of 100 such samples
  for (std::size_t i = 0; i < noise.size(); ++i) {
    const double gaussian = std::erfc(-noise[i] / 5 / std::numbers::sqrt2) / 2;
    distance = std::max(distance, std::abs(gaussian - static_cast<double>(i) / static_cast<double>(noise.size())));
  }
  EXPECT_LT(distance, 0.0095);
}

}  // namespace
}  // namespace signet::testing
