#include "bench/timing.hpp"

#include <algorithm>
#include <chrono>
#include <vector>

namespace signet::bench {

using namespace kernels;

double median_seconds(kernels::Device& device, const std::function<void()>& run, int rounds) {
  constexpr double kRoundSeconds = 0.01;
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
  std::ranges::sort(seconds);
  return seconds[rounds / 2];
}

int operand_copies(const kernels::Device& device, const ConvShape& shape, DType type) {
  constexpr Index kBeyondCacheBytes = 200'000'000;
  constexpr Index kMostCopies = 256;
  if (device.info().tier == Tier::kCpu) return 1;
  const Index elements =
      (shape.input_pixels() + shape.weight_rows()) * shape.in_channels + shape.output_pixels() * shape.out_channels;
  return std::min(1 + kBeyondCacheBytes / (elements * bytes_of(type)), kMostCopies);
}

}  // namespace signet::bench
