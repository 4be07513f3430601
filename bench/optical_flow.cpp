// Optical flow on a drawn clip, pyramid and warping included: each row is checked, and then timed.

#include "engine/optical_flow.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "bench/bench.hpp"
#include "tests/reference/optical_flow.hpp"

namespace signet::bench {
namespace {

using testing::DrawnClip;
using testing::mean_distance;

struct Size {
  int width, height;

  Index pixels() const { return Index{width} * height; }
};

constexpr Size kUsualSize{340, 256};
constexpr int kUsualPairs = 39;

// With no stopping test, every implementation does the same work whatever the frames show.
FlowSettings fixed_work() {
  FlowSettings settings = flow_preset("opencv");
  settings.rounds = 1;
  settings.iterations = 50;
  settings.epsilon = 0;
  settings.median = 1;
  return settings;
}

// The float64 reference is too slow for large frames, so those are held to the true motion alone.
void check_last_pair(const DrawnClip& clip, const FlowSettings& settings, std::span<const float> flow) {
  const auto check = [&](const std::vector<float>& expected, double bound, const char* what) {
    const double distance = mean_distance(flow, expected);
    if (!(distance < bound)) throw std::runtime_error(fmt::format("the flow is {} pixels from {}", distance, what));
  };
  const int pair = clip.frames - 2;
  check(clip.true_flow(pair), 0.2, "the true motion");
  if (clip.width * clip.height <= kUsualSize.pixels())
    check(clip.reference_flow(pair, settings), 0.01, "the reference");
}

Result measure(kernels::Device& device, Size size, int pairs, const FlowSettings& settings) {
  const DrawnClip clip(pairs + 1, size.height, size.width, 3);
  std::vector<float> last(size.pixels() * 2);
  const std::size_t pair_bytes = last.size() * sizeof(float);
  const kernels::Memory frames = device.allocate(clip.bytes.size());
  const kernels::Memory flow = device.allocate(pairs * pair_bytes);
  device.upload(frames.get(), clip.bytes.data(), clip.bytes.size());

  const kernels::OpticalFlow call{pairs,
                                  size.height,
                                  size.width,
                                  clip.channels,
                                  settings,
                                  reinterpret_cast<const std::uint8_t*>(frames.get()),
                                  reinterpret_cast<float*>(flow.get())};
  const kernels::CallPlan plan = device.plan(call);
  const kernels::Memory scratch = device.allocate(plan.scratch_bytes);
  const kernels::Step steps[] = {{call, scratch.get()}};
  const auto executable = device.build(steps);
  executable->run();
  device.download(last.data(), flow.get() + (pairs - 1) * pair_bytes, pair_bytes);
  check_last_pair(clip, settings, last);

  const Timing time = time_of(device, [&] { executable->run(); });
  return {time, {}, {{"pairs/s", pairs / time.seconds}}, fmt::format("{} launches", plan.kernels.size())};
}

void add_row(kernels::Device& device, const Options& options, const std::string& name, Size size,
             const FlowSettings& settings) {
  const Index most_pixels = device.info().tier == kernels::Tier::kCpu ? 4'200'000 : 40'000'000;
  const int pairs =
      options.batch.value_or(static_cast<int>(std::clamp<Index>(most_pixels / size.pixels(), 1, kUsualPairs)));
  add_benchmark(fmt::format("flow/{}/{}x{}/pairs:{}", name, size.width, size.height, pairs),
                [=, &device] { return measure(device, size, pairs, settings); });
}

}  // namespace

void add_optical_flow(kernels::Device& device, const Options& options) {
  if (options.convolution || !options.networks.empty() || !options.passes.empty()) return;
  std::vector<Size> sizes{kUsualSize, {224, 224}, {640, 480}, {1280, 720}, {1920, 1080}};
  if (options.flow_size) sizes = {{options.flow_size->w, options.flow_size->h}};
  add_row(device, options, "fixed-work", sizes.front(), fixed_work());
  for (const std::string& preset : flow_preset_names()) {
    for (const Size size : sizes) {
      add_row(device, options, preset, size, flow_preset(preset));
    }
  }
}

}  // namespace signet::bench
