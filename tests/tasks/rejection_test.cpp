// The measures by which `live` turns down what is no sign.

#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <ranges>

#include "io/shuffle.hpp"
#include "tasks/live/empty_scenes.hpp"
#include "tasks/live/strangeness.hpp"

namespace signet::tasks::live {
namespace {

TEST(LiveRejection, TheDistanceIsMahalanobiss) {
  // The covariance is [[2.5, 1.5], [1.5, 2.5]], and shrinkage adds 0.125 to its eigenvalues of 4 and 1.
  const std::array classes{Traits{3, 2, -1, -2}, Traits{11, 9, 9, 11}};
  weights::Gaussians gaussians = fit_gaussians(classes, std::array{2}, Device::open("cpu"));
  EXPECT_NEAR(distance_from(0, Traits{2, 1}, gaussians), std::sqrt(2 / 4.125), 1e-6);
  EXPECT_NEAR(distance_from(1, Traits{11, 9}, gaussians), std::sqrt(2 / 1.125), 1e-6);

  // From the mean of (1, 0), the photo has gone a quarter of the way along one eigenvector, and none along the other.
  gaussians.empties = {5, 4, 3, -2};
  EXPECT_THAT(emptiness_of(0, Traits{2, 1}, gaussians),
              ::testing::Pointwise(::testing::DoubleNear(1e-6), std::array{0.25, 0.0}));
}

TEST(LiveRejection, BackdropsAreTheRoomsWithoutTheHands) {
  constexpr int kSide = 56;
  io::Random random(1);
  std::array<io::Photo, 2> rooms;
  for (int channel = 0; io::Photo& room : rooms) {
    room = {kSide, kSide, std::vector<std::uint8_t>(3 * kSide * kSide)};
    for (int i = 0; std::uint8_t& level : room.rgb) level = random.below(100) + (i++ % 3 == channel ? 150 : 0);
    ++channel;
  }
  // Each class has a hand of its own in a place of its own, and holds it quite still.
  std::vector<LabelledPhoto> photos;
  for (int i = 0; i < 40; ++i) {
    auto& [photo, label] = photos.emplace_back(rooms[i % 8 < 5 ? 0 : 1], i / 8);
    for (int y = 24; y < kSide; ++y) std::fill_n(&photo.rgb[3 * (y * kSide + 16 + 5 * label)], 3 * 5, 50 * label);
  }
  const std::vector<io::Photo> backdrops = backdrops_of(photos, 2);
  ASSERT_EQ(backdrops.size(), 2);
  EXPECT_TRUE(backdrops[0].rgb == rooms[0].rgb);
  EXPECT_TRUE(backdrops[1].rgb == rooms[1].rgb);
}

// Each photo is two patches, and each patch excites one of four channels.
Patches photos(std::initializer_list<int> channels) {
  std::vector<float> patches(4 * channels.size());
  for (const auto [patch, channel] : std::views::enumerate(channels)) patches[4 * patch + channel] = 1;
  return {patches, patches};
}

TEST(LiveRejection, ALayoutMayBlendTheTypicalOnes) {
  const Device device = Device::open("cpu");
  const std::array classes{photos({0, 1, 2, 1, 0, 3}), photos({1, 0, 3, 2})};
  PartMatcher matcher(find_parts(classes, 2, 2, 4, device), device);
  EXPECT_NEAR(matcher.distances(photos({2, 3})).layouts[0], 0, 1e-3);  // the second and the third, less the first
  EXPECT_GT(matcher.distances(photos({3, 0})).layouts[0], 0.2);
}

TEST(LiveRejection, PartsNoticeOneForeignPatchAndLayoutsAnotherOrder) {
  const auto photo = [](int first, int second) { return photos({first, second}); };
  const Device device = Device::open("cpu");
  weights::Gestures gestures = find_parts(std::array{photo(0, 1), photo(2, 3), photo(0, 2)}, 2, 2, 4, device);
  PartMatcher matcher(gestures, device);
  EXPECT_NEAR(distance_from(0, matcher.distances(photo(0, 1))), 0, 1e-4);
  const Distances swapped = matcher.distances(photo(1, 0)), mixed = matcher.distances(photo(0, 2));
  EXPECT_NEAR(swapped.parts[0], 0, 1e-4);
  EXPECT_GT(swapped.layouts[0], 0.9);
  EXPECT_NEAR(mixed.parts[0], 4.0 / 3, 0.02);  // the corners of a tetrahedron have a cosine of -1/3

  // However lenient its class, a gesture that was left out claims its own photo.
  gestures.limits = {9, 9, 1.1F};
  gestures.usual_lead = 1;
  const Look look{{0, -5}};
  EXPECT_GT(strangeness_of(look, mixed, gestures), 1);
  EXPECT_LT(strangeness_of(look, matcher.distances(photo(0, 1)), gestures), 1);
}

}  // namespace
}  // namespace signet::tasks::live
