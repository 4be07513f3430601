#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <omp.h>
#include <rapidcheck.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>

#include "kernels/cpu/convolution/winograd.hpp"
#include "kernels/cpu/convolution/winograd_cells.hpp"
#include "kernels/stride_classes.hpp"
#include "tests/reference/convolution_trial.hpp"
#include "tests/support/devices.hpp"

namespace signet::testing {
namespace {

using namespace kernels;

ConvResults run(Device& device, const ConvProblem& problem, Layout layout) {
  ConvTrial trial(device, problem, layout);
  trial.run();
  return trial.results();
}

// Empty if every variant is right.
std::string faults_of(Device& device, const ConvCase& conv) {
  std::string faults;
  for (const ConvVariant& variant : variants_of(conv.shape, device)) {
    const ConvProblem problem(conv.shape, variant);
    ConvTrial trial(device, problem, conv.layout);
    trial.run();
    const std::string fault = trial.first_fault();
    if (fault.empty()) continue;
    faults += fmt::format("{} ({}), {}, by {}: {}\n", conv.name, describe(conv.shape), describe(variant),
                          fmt::join(device.plan(trial.step().call).kernels, " + "), fault);
  }
  return faults;
}

bool same_bits(const ConvResults& a, const ConvResults& b) {
  const auto bits = [](float value) { return std::bit_cast<std::uint32_t>(value); };
  const auto same = [&](const Matrix& p, const Matrix& q) {
    return std::ranges::equal(p.values, q.values, {}, bits, bits);
  };
  return same(a.main, b.main) && same(a.dbias, b.dbias) && same(a.winners, b.winners) &&
         same(a.statistics, b.statistics);
}

int pick(int least, int most) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1)); }

Window pick_window() {
  Window window;
  const bool plain = pick(0, 1) == 0;
  for (int Dims::* axis : {&Dims::d, &Dims::h, &Dims::w}) {
    if (axis == &Dims::d && pick(0, 2) < 2) continue;
    window.filter.*axis = pick(1, 4);
    window.stride.*axis = plain ? 1 : pick(1, 4);
    window.dilation.*axis = plain ? 1 : pick(1, 3);
    window.pad_before.*axis = pick(0, 3);
    window.pad_after.*axis = pick(0, 3);
    const int least = window.span().*axis + 1 - window.pad_before.*axis - window.pad_after.*axis;
    window.input.*axis = std::max(least, 1) + pick(0, axis == &Dims::d ? 2 : 8);
  }
  return window;
}

template <class Property>
void expect_for_all(int samples, Property property) {
  using namespace rc::detail;
  const TestResult result = checkTestable(property, TestMetadata{}, TestParams{.seed = 1, .maxSuccess = samples});
  EXPECT_TRUE(result.is<SuccessResult>()) << rc::toString(result);
}

TEST(StrideClasses, HoldEachPixelOnceWithTheTapsThatReadIt) {
  expect_for_all(200, [] {
    const Window forward = pick_window();
    std::vector<int> visits(forward.input.volume());
    for (const StrideClass& part : stride_classes(forward)) {
      for (int i = 0; i < part.window.output().volume(); ++i) {
        const Dims at = part.window.output().position(i);
        RC_ASSERT(forward.input.contains(part.pixel(at)));
        ++visits[forward.input.number(part.pixel(at))];
        std::vector<Dims> sources(forward.taps(), all(-1));
        for (int t = 0; t < part.window.taps(); ++t) {
          const Dims tap = part.window.filter.position(t);
          sources.at(forward.filter.number(part.weight_tap(tap))) = part.window.source(at, tap);
        }
        for (int t = 0; t < forward.taps(); ++t) {
          RC_ASSERT(sources[t] == forward.reader(part.pixel(at), forward.filter.position(t)));
        }
      }
    }
    RC_ASSERT(std::ranges::count(visits, 1) == std::ssize(visits));
  });
}

TEST(ConvolutionReference, NoticesOneSlightlyWrongElement) {
  const auto cpu = open_cpu();
  const ConvShape shape = same_2d(2, 16, 32, 6, 7);
  for (const ConvVariant& variant : variants_of(shape, *cpu)) {
    const ConvProblem problem(shape, variant);
    const ConvResults right = run(*cpu, problem, Layout::kNatural);
    for (Matrix ConvResults::* part :
         {&ConvResults::main, &ConvResults::dbias, &ConvResults::winners, &ConvResults::statistics}) {
      ConvResults wrong = right;
      if ((wrong.*part).values.empty()) continue;
      (wrong.*part).values[17] += part == &ConvResults::winners ? 1 : 1e-3F;
      EXPECT_NE(problem.first_fault(wrong), "") << describe(variant);
    }
  }
}

class Convolution : public OnEachTier {};
SIGNET_ON_EACH_TIER(Convolution);

// SIGNET_CASE narrows the table to the names that contain it.
TEST_P(Convolution, AgreesWithTheReference) {
  const char* filter = std::getenv("SIGNET_CASE");
  for (const ConvCase& conv : convolution_cases()) {
    if (filter != nullptr && !conv.name.contains(filter)) continue;
    EXPECT_EQ(faults_of(*backend, conv), "");
  }
}

TEST_P(Convolution, AgreesOnRandomGeometry) {
  expect_for_all(GetParam() == Tier::kCpu ? 150 : 12, [&] {
    const ConvShape shape{pick(1, 3), pick(1, 40), pick(1, 40), pick_window()};
    RC_ASSERT(faults_of(*backend, {"random", shape, pick(0, 1) == 0 ? Layout::kNatural : Layout::kSlice}) == "");
  });
}

// Sums of small whole numbers are exact, so many are equal, or zero.
TEST_P(Convolution, PoolsToTheFirstOfEqualTaps) {
  for (const ConvShape& shape : {same_2d(1, 3, 16, 12, 14), same_2d(1, 16, 32, 12, 14)}) {
    for (const ConvVariant& variant : variants_of(shape, *backend)) {
      if (variant.pass != ConvPass::kForward || !variant.winners) continue;
      ConvProblem problem(shape, variant);
      for (Matrix* operand : {&problem.x, &problem.w, &problem.bias}) {
        for (float& value : operand->values) value = std::round(value * 0.7F);
      }
      ConvTrial trial(*backend, problem);
      trial.run();
      EXPECT_EQ(trial.first_fault(), "") << describe(variant);
    }
  }
}

// Or a run that has diverged would go on, with a layer of zeros.
TEST_P(Convolution, PoolsANanToANan) {
  for (const ConvShape& shape : {same_2d(1, 3, 16, 12, 14), same_2d(1, 16, 32, 12, 14)}) {
    for (const ConvVariant& variant : variants_of(shape, *backend)) {
      if (variant.pass != ConvPass::kForward || !variant.pooled) continue;
      ConvProblem problem(shape, variant);
      problem.x.values.front() = NAN;
      const Matrix y = run(*backend, problem, Layout::kNatural).main;
      EXPECT_TRUE(std::isnan(y.at(0, 0))) << describe(variant);
      EXPECT_FALSE(std::isnan(y.at(1, 0))) << describe(variant);
    }
  }
}

TEST_P(Convolution, GivesTheSameBitsTwice) {
  const ConvShape shape = same_2d(3, 16, 32, 14, 18);
  for (const ConvVariant& variant : variants_of(shape, *backend)) {
    const ConvProblem problem(shape, variant);
    ConvTrial trial(*backend, problem);
    trial.run();
    const ConvResults first = trial.results();
    trial.run();
    EXPECT_TRUE(same_bits(first, trial.results())) << describe(variant);
  }
}

// What only the CPU has. The emulator's program skips it, so that it runs once.
class CpuConvolution : public ::testing::Test {
 protected:
  void SetUp() override {
    if (tiers_under_test().front() != Tier::kCpu) GTEST_SKIP() << "the CPU is not under test";
  }
  void TearDown() override {
    omp_set_num_threads(threads_);
    hwy::SetSupportedTargetsForTest(0);
  }

 private:
  int threads_ = omp_get_max_threads();
};

// Too large for the emulator: several blocks and splits of pixels, groups of filters, slabs of weights, and
// segments of a line.
std::vector<ConvCase> cases_of_several_blocks() {
  return {{"many_lines", same_2d(3, 5, 9, 23, 131)},
          {"long_lines", same_2d(1, 3, 8, 5, 1100)},
          {"many_filters", same_2d(9, 4, 800, 4, 4, 1)},
          {"deep", same_2d(1, 130, 100, 4, 5)}};
}

TEST_F(CpuConvolution, AgreesWithTheReferenceAcrossBlocks) {
  for (const ConvCase& conv : cases_of_several_blocks()) EXPECT_EQ(faults_of(*open_cpu(), conv), "");
}

// Whole and ragged tiles along the depth and along the height, with filters so wide that few channels suffice.
std::vector<ConvCase> cases_for_winograd() {
  constexpr Dims kOne = all(1);
  return {{"along_depth", {2, 13, 18, {{7, 10, 11}, {3, 5, 5}, kOne, kOne, {1, 2, 2}, {1, 2, 2}}}, Layout::kSlice},
          {"along_height", {2, 20, 18, {{2, 12, 30}, {1, 3, 15}, kOne, kOne, {0, 0, 7}, {0, 2, 6}}}}};
}

TEST_F(CpuConvolution, AgreesWithTheReferenceByWinograd) {
  for (const ConvCase& conv : cases_for_winograd()) {
    EXPECT_TRUE(cpu::suits_winograd(conv.shape)) << conv.name;
    EXPECT_EQ(faults_of(*open_cpu(), conv), "");
  }
}

// Several blocks of lines, slabs and panels with ragged ends, in place and with half a cell over.
std::vector<ConvCase> cases_for_cells() {
  constexpr Dims kOne = all(1);
  return {{"blocks", same_2d(3, 16, 17, 21, 27)},
          {"slabs", same_2d(1, 150, 70, 9, 11), Layout::kSlice},
          {"in_place", {2, 19, 16, {{2, 8, 12}, {1, 3, 3}}}, Layout::kSlice},
          {"beyond_the_filter", {1, 16, 20, {{2, 5, 6}, {1, 3, 3}, kOne, kOne, {1, 4, 0}, {0, 3, 5}}}}};
}

TEST_F(CpuConvolution, AgreesWithTheReferenceInCells) {
  for (const ConvCase& conv : cases_for_cells()) {
    EXPECT_TRUE(cpu::suits_cells(conv.shape)) << conv.name;
    EXPECT_EQ(faults_of(*open_cpu(), conv), "");
  }
  EXPECT_EQ(faults_of(*open_cpu(), {"a_stride_class", same_2d(2, 17, 19, 21, 23, 5, 2)}), "");
}

// Rounding noise there would switch on a ReLU that has no bias yet.
TEST_F(CpuConvolution, GivesExactZerosInCellsWhereTheFilterSeesOnlyZeros) {
  constexpr int kSide = 12;
  constexpr int kDarkLines = 6;
  ConvProblem problem(same_2d(1, 16, 16, kSide, kSide), {});
  ASSERT_TRUE(cpu::suits_cells(problem.shape));
  std::fill_n(problem.x.values.begin(), kDarkLines * kSide * 16, 0);
  const std::vector<float> y = run(*open_cpu(), problem, Layout::kNatural).main.values;
  EXPECT_EQ(std::ranges::count(y, 0), (kDarkLines - 1) * kSide * 16);
}

TEST_F(CpuConvolution, PoolsWithAnyPadding) {
  const auto cpu = open_cpu();
  expect_for_all(40, [&] {
    const Window window{.input = {pick(1, 2), pick(4, 9), pick(4, 9)},
                        .filter = {1, 3, 3},
                        .pad_before = {0, pick(0, 4), pick(0, 4)},
                        .pad_after = {0, pick(0, 4), pick(0, 4)}};
    const ConvShape shape{pick(1, 2), pick(1, 20), pick(1, 70), window};
    RC_ASSERT(cpu->fuses_pooling(ConvPass::kDataGradient, shape, DType::kFloat32));
    RC_ASSERT(faults_of(*cpu, {"pooled", shape, pick(0, 1) == 0 ? Layout::kNatural : Layout::kSlice}) == "");
  });
}

TEST_F(CpuConvolution, GivesTheSameBitsOnAnyNumberOfThreads) {
  std::vector<ConvCase> cases = convolution_cases();
  for (const ConvCase& conv : cases_of_several_blocks()) cases.push_back(conv);
  cases.push_back(cases_for_winograd()[0]);
  cases.push_back(cases_for_cells()[0]);
  for (const ConvCase& conv : cases) {
    for (const ConvVariant& variant : variants_of(conv.shape, *open_cpu())) {
      const ConvProblem problem(conv.shape, variant);
      const auto run_on = [&](int threads) {
        omp_set_num_threads(threads);
        return run(*open_cpu(), problem, conv.layout);
      };
      const ConvResults alone = run_on(1);
      EXPECT_TRUE(same_bits(alone, run_on(2)) && same_bits(alone, run_on(3))) << conv.name << ", " << describe(variant);
    }
  }
}

TEST_F(CpuConvolution, AgreesWithTheReferenceOnOlderInstructionSets) {
  const std::int64_t supported = hwy::SupportedTargets();
  for (const std::int64_t target : {HWY_AVX2, HWY_STATIC_TARGET}) {
    if ((supported & target) == 0) continue;
    hwy::SetSupportedTargetsForTest(target);
    const auto cpu = open_cpu();
    ASSERT_NE(cpu->info().description.find(hwy::TargetName(target)), std::string::npos);
    for (const ConvCase& conv : convolution_cases()) {
      if (conv.shape.flops() > 1e7) continue;  // short vectors reach every boundary on smaller shapes
      EXPECT_EQ(faults_of(*cpu, conv), "") << hwy::TargetName(target);
    }
    EXPECT_EQ(faults_of(*cpu, {"slabs_of_cells", same_2d(1, 70, 18, 8, 9)}), "") << hwy::TargetName(target);
  }
}

}  // namespace
}  // namespace signet::testing
