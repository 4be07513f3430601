#include "engine/timing.hpp"

#include <algorithm>
#include <chrono>

#include "engine/ops.hpp"
#include "engine/program.hpp"
#include "kernels/device.hpp"
#include "kernels/random.hpp"

namespace signet {
namespace {

constexpr double kRoundSeconds = 0.01;

double seconds_of(const Device& device, Program program) {
  return time_of(device.backend(), [&] { program.run(); }, 3).seconds;
}

// Several in a row, so that rounding the first input hardly counts. Zeros would draw less power, and run faster.
double product_rate(const Device& device, int side, double& seconds) {
  constexpr int kProducts = 4;
  const auto noise = [side] {
    std::vector<float> values(Index{side} * side);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = kernels::Random{1}.symmetric(i) / 64;
    return values;
  };
  const Variable weight(device, {{side, side}}, noise);
  const Variable calls(device, TensorType{});  // It changes, or the result would be kept from one run to the next.
  Tensor x = weight + calls;
  for (int i = 0; i < kProducts; ++i) x = linear(x, weight);
  seconds = seconds_of(device, compile({}, {x}, {{calls, calls * 1.0F}}));
  return 2.0 * kProducts * side * side * side / seconds;
}

double memory_rate(const Device& device, int floats, double& seconds) {
  const Variable values(device, {{floats}});
  seconds = seconds_of(device, compile({}, {}, {{values, values + 1.0F}}));
  return 2.0 * sizeof(float) * floats / seconds;
}

}  // namespace

Timing summarize(std::vector<double> seconds) {
  std::ranges::sort(seconds);
  const std::size_t quarter = seconds.size() / 4;
  const double median = seconds[seconds.size() / 2];
  return {median, median > 0 ? (seconds[seconds.size() - 1 - quarter] - seconds[quarter]) / median : 0};
}

Timing time_of(kernels::Device& device, const std::function<void()>& run, int rounds) {
  const auto time = [&](int runs) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < runs; ++i) run();
    device.synchronize();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  time(1);
  int runs = 1;
  while (time(runs) < kRoundSeconds) runs *= 2;

  std::vector<double> seconds(rounds);
  for (double& round : seconds) round = time(runs) / runs;
  return summarize(std::move(seconds));
}

double Peaks::floor(double work_flops, double work_bytes) const {
  return std::max(work_flops / flops, work_bytes / bytes);
}

// Sizes grow until a run is long enough to be at full speed, on anything from an emulator to an H100.
Peaks measure_peaks(const Device& device) {
  Peaks peaks;
  double seconds = 0;
  for (int side = 64; side <= 8192 && seconds < kRoundSeconds; side *= 2) {
    peaks.flops = std::max(peaks.flops, product_rate(device, side, seconds));
  }
  seconds = 0;
  for (int floats = 1 << 16; floats <= 1 << 28 && seconds < kRoundSeconds; floats *= 4) {
    peaks.bytes = memory_rate(device, floats, seconds);
  }
  return peaks;
}

}  // namespace signet
