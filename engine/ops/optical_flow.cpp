#include "engine/optical_flow.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "engine/operation.hpp"

namespace signet {
namespace {

constexpr int kLongestSide = 16384;
constexpr Index kMostIterations = 200'000;  // on a GPU, the graph holds a launch for every few of them

// OpenCV's DualTVL1 on the CPU, which made the flow that I3D's published weights were trained on.
constexpr FlowSettings kOpenCv{.lambda = 0.15F,
                               .theta = 0.3F,
                               .tau = 0.25F,
                               .scales = 5,
                               .scale_step = 0.8F,
                               .least_side = 16,
                               .antialias = false,
                               .warps = 5,
                               .rounds = 10,
                               .iterations = 30,
                               .epsilon = 0.01F,
                               .median = 5,
                               .black_outside = true};

// Schorr's changes to it.
constexpr FlowSettings sped_up(FlowSettings settings) {
  settings.scale_step = 0.5F;
  settings.warps = 3;
  settings.epsilon = 0.02F;
  return settings;
}

constexpr std::pair<std::string_view, FlowSettings> kPresets[] = {
    {"default", {}}, {"opencv", kOpenCv}, {"fast", sped_up(kOpenCv)}};

struct OpticalFlow final : Operation {
  explicit OpticalFlow(const FlowSettings& chosen) : settings(chosen) {}

  std::string name() const override { return "optical_flow"; }

  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override {
    const Shape& frames = in[0].shape;
    return {kernels::OpticalFlow{frames[0] - 1, frames[1], frames[2], frames[3], settings, in[0].as<std::uint8_t>(),
                                 out[0].as<float>()}};
  }

  FlowSettings settings;
};

template <class Number>
void check_range(std::string_view name, Number value, Number least, Number most) {
  if (value >= least && value <= most) return;
  throw std::invalid_argument(fmt::format("optical flow: {} must be from {} to {}, not {}", name, least, most, value));
}

}  // namespace

std::vector<std::string> flow_preset_names() {
  std::vector<std::string> names;
  for (const auto& preset : kPresets) names.emplace_back(preset.first);
  return names;
}

FlowSettings flow_preset(std::string_view name) {
  for (const auto& [known, settings] : kPresets) {
    if (name == known) return settings;
  }
  throw std::invalid_argument(
      fmt::format("optical flow: there is no preset '{}'; choose from {}", name, fmt::join(flow_preset_names(), ", ")));
}

void validate(const FlowSettings& settings) {
  check_range("lambda", settings.lambda, 0.001F, 10.0F);
  check_range("theta", settings.theta, 0.001F, 10.0F);
  check_range("tau", settings.tau, 0.001F, 0.25F);  // beyond which the duals oscillate
  check_range("scales", settings.scales, 1, 100);
  check_range("scale_step", settings.scale_step, 0.25F, 0.95F);
  check_range("least_side", settings.least_side, 4, kLongestSide);
  check_range("warps", settings.warps, 1, 100);
  check_range("rounds", settings.rounds, 1, 1000);
  check_range("iterations", settings.iterations, 1, 10000);
  check_range("epsilon", settings.epsilon, 0.0F, 10.0F);
  check_range("the product of scales, warps, rounds and iterations",
              Index{settings.scales} * settings.warps * settings.rounds * settings.iterations, Index{1},
              kMostIterations);
  if (settings.median != 1 && settings.median != 3 && settings.median != 5) {
    throw std::invalid_argument(
        fmt::format("optical flow: median must be 3, 5, or 1 for none, not {}", settings.median));
  }
}

Tensor optical_flow(const Tensor& frames, const FlowSettings& settings) {
  validate(settings);
  if (frames.type().element != DType::kUint8 || frames.rank() != 4 || (frames.size(3) != 1 && frames.size(3) != 3)) {
    throw ShapeError(fmt::format("optical flow: frames must be uint8 [frames, height, width, 1 or 3], not {} {}",
                                 to_string(frames.type().element), to_string(frames.shape())));
  }
  if (frames.size(0) < 2) throw ShapeError("optical flow: it takes at least two frames");
  if (frames.size(1) > kLongestSide || frames.size(2) > kLongestSide) {
    throw ShapeError(fmt::format("optical flow: a frame of {}x{} has a side over {} pixels", frames.size(2),
                                 frames.size(1), kLongestSide));
  }
  return add_node(std::make_shared<OpticalFlow>(settings), {frames},
                  {frames.size(0) - 1, frames.size(1), frames.size(2), 2});
}

}  // namespace signet
