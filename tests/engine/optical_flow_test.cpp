#include "engine/optical_flow.hpp"

#include <omp.h>

#include "io/photo.hpp"
#include "tests/reference/optical_flow.hpp"
#include "tests/support/tensors.hpp"

namespace signet::testing {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;

// Pairs from number `first` on.
Tensor flow_of(const DrawnClip& clip, const FlowSettings& settings, int first = 0) {
  return optical_flow({{clip.frames - first, clip.height, clip.width, clip.channels}, clip.from(first)}, settings);
}

class OpticalFlow : public OnEachDevice {
 protected:
  void SetUp() override {
    if (GetParam() > kernels::Tier::kPlainCuda) GTEST_SKIP() << "every GPU tier has the same kernels";
    OnEachDevice::SetUp();
  }

  // One wrong pixel on a tile's edge would vanish in a mean, so the worst is bounded as well.
  void expect_reference(const DrawnClip& clip, const FlowSettings& settings) const {
    SCOPED_TRACE(::testing::Message() << clip.width << "x" << clip.height);
    const Floats flow = values_of(flow_of(clip, settings));
    const Floats expected = clip.reference_flow(0, settings);
    EXPECT_LT(mean_distance(flow, expected), 1e-4);
    EXPECT_THAT(flow, ::testing::Pointwise(::testing::FloatNear(5e-3F), expected));
  }
};
SIGNET_ON_EACH_TIER(OpticalFlow);

TEST_P(OpticalFlow, MatchesFloat64AtAnySize) {
  const FlowSettings settings{.warps = 1, .rounds = 1, .iterations = 11, .epsilon = 0};
  for (const auto& [height, width] :
       {std::pair{1, 1}, {1, 9}, {7, 1}, {2, 3}, {16, 16}, {33, 35}, {6, 801}, {802, 5}}) {
    expect_reference({2, height, width}, settings);
  }
}

TEST_P(OpticalFlow, MatchesFloat64AcrossTilesAndBands) {
  expect_reference({2, 131, 150}, {.scales = 1, .warps = 1, .rounds = 1, .iterations = 20, .epsilon = 0, .median = 1});
}

TEST_P(OpticalFlow, MatchesFloat64WithEverySettingChanged) {
  expect_reference({2, 37, 46, 3}, {.lambda = 0.1F,
                                    .theta = 0.25F,
                                    .tau = 0.125F,
                                    .scales = 3,
                                    .scale_step = 0.7F,
                                    .least_side = 20,
                                    .antialias = false,
                                    .warps = 2,
                                    .rounds = 2,
                                    .iterations = 5,
                                    .epsilon = 0,
                                    .median = 3,
                                    .black_outside = true});
}

TEST_P(OpticalFlow, StopsWhereFloat64Does) {
  const DrawnClip clip(2, 34, 41);
  FlowSettings settings{.warps = 3, .rounds = 3, .iterations = 12, .epsilon = 0.02F};
  expect_reference(clip, settings);
  const Floats stopped = clip.reference_flow(0, settings);
  settings.epsilon = 0;
  EXPECT_GT(mean_distance(stopped, clip.reference_flow(0, settings)), 1e-3);
}

TEST_P(OpticalFlow, AgreesWithTheCpuAtFixedIterations) {
  const DrawnClip clip(2, 50, 66, 3);
  FlowSettings settings = flow_preset("opencv");
  settings.warps = 2;
  settings.rounds = 1;
  settings.epsilon = 0;
  EXPECT_LT(mean_distance(values_of(flow_of(clip, settings)), flow_of(clip, settings).values()), 0.01);
}

// The first pair is still, so it settles at once and falls out of step with the others.
TEST_P(OpticalFlow, PairDoesNotDependOnTheOthers) {
  DrawnClip clip(4, 40, 90);
  std::ranges::copy(clip.from(1).first(clip.width * clip.height), clip.bytes.begin());
  const FlowSettings settings{.warps = 2, .iterations = 20};
  const Floats all = values_of(flow_of(clip, settings));
  const Floats last = values_of(flow_of(clip, settings, 2));
  EXPECT_THAT(Floats(all.begin(), all.begin() + std::ssize(last)), Each(0));
  EXPECT_EQ(Floats(all.end() - std::ssize(last), all.end()), last);
}

// With three pairs, up to five threads take a pair each, and more take bands.
TEST(OpticalFlowOnTheCpu, GivesTheSameBitsOnAnyNumberOfThreads) {
  const DrawnClip clip(4, 117, 290);
  const auto on_threads = [&](int threads) {
    const int before = omp_get_max_threads();
    omp_set_num_threads(threads);
    const Device device(kernels::open_cpu());
    omp_set_num_threads(before);
    return compute({flow_of(clip, {.warps = 2})}, {device}).front();
  };
  const Floats alone = on_threads(1);
  for (const int threads : {2, 7}) EXPECT_EQ(on_threads(threads), alone) << threads << " threads";
}

TEST(OpticalFlowOnTheCpu, EveryPresetFindsDrawnMotion) {
  const DrawnClip clip(2, 96, 128);
  for (const std::string& name : flow_preset_names()) {
    EXPECT_LT(mean_distance(flow_of(clip, flow_preset(name)).values(), clip.true_flow(0)), 0.2) << name;
  }
}

TEST(OpticalFlowOnTheCpu, FollowsAPhotoMovedByTwentyPixels) {
  const auto path = real_data("middlebury_flow/Venus/frame10.png");
  SIGNET_SKIP_WITHOUT(path);
  const io::Photo photo = io::read_photo(path);
  constexpr int kSide = 224;
  constexpr int kCorner = 80;
  for (const auto& [right, down] : {std::pair{20, 0}, {0, -20}, {-12, 16}}) {
    std::vector<std::uint8_t> frames;
    for (int row = 0; row < 2 * kSide; ++row) {
      const int frame = row / kSide;
      const int first = (kCorner + row % kSide - frame * down) * photo.width + kCorner - frame * right;
      std::copy_n(&photo.rgb[first * 3], kSide * 3, std::back_inserter(frames));
    }
    Floats truth(kSide * kSide * 2);
    for (std::size_t i = 0; i < truth.size(); ++i) truth[i] = static_cast<float>(i % 2 == 0 ? right : down);
    EXPECT_LT(mean_distance(optical_flow({{2, kSide, kSide, 3}, frames}).values(), truth), 0.5)
        << right << ", " << down;
  }
}

TEST(OpticalFlowErrors, NameTheCause) {
  const auto error_with = [](const Shape& shape, const FlowSettings& settings, DType element = DType::kUint8) {
    return error_of([&] { optical_flow(Tensor::input(shape, element), settings); });
  };
  EXPECT_THAT(error_with({2, 8, 8, 1}, {}, DType::kFloat32), HasSubstr("must be uint8"));
  EXPECT_THAT(error_with({2, 8, 8, 4}, {}), HasSubstr("1 or 3"));
  EXPECT_THAT(error_with({1, 8, 8, 3}, {}), HasSubstr("two frames"));
  EXPECT_THAT(error_with({2, 8, 20000, 3}, {}), HasSubstr("20000x8"));
  const std::pair<FlowSettings, const char*> cases[] = {
      {{.lambda = NAN}, "lambda"},  {{.theta = 0}, "theta"},
      {{.tau = 1}, "tau"},          {{.scales = 0}, "scales must"},
      {{.scale_step = 1}, "step"},  {{.warps = 0}, "warps must"},
      {{.rounds = -1}, "rounds"},   {{.iterations = 0}, "iterations must be from 1 to 10000, not 0"},
      {{.epsilon = -1}, "epsilon"}, {{.rounds = 1000, .iterations = 1000}, "the product"},
      {{.median = 4}, "median"},    {{.least_side = 0}, "least_side"},
  };
  for (const auto& [settings, cause] : cases) EXPECT_THAT(error_with({2, 8, 8, 1}, settings), HasSubstr(cause));
  EXPECT_THAT(error_of([] { flow_preset("quick"); }), HasSubstr("default, opencv, fast"));
}

}  // namespace
}  // namespace signet::testing
