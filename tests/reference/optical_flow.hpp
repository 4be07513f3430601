// What optical flow is judged by: clips whose motion is known, and a plain TV-L1 in float64.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/optical_flow.hpp"

namespace signet::testing {

// A textured disc that moves one way over a textured ground that moves another.
struct DrawnClip {
  DrawnClip(int frame_count, int rows, int columns, int channel_count = 1);

  // The frames from number `first` on.
  std::span<const std::uint8_t> from(int first) const;
  // [height][width][2], like the next function.
  std::vector<float> true_flow(int pair) const;
  std::vector<float> reference_flow(int pair, const kernels::FlowSettings& settings) const;

  int frames, height, width, channels;
  std::vector<std::uint8_t> bytes;
};

// The mean endpoint error, in pixels.
double mean_distance(std::span<const float> a, std::span<const float> b);

}  // namespace signet::testing
