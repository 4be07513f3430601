// The one way in which work is timed, Signet's and its rivals'.
#pragma once

#include <functional>
#include <vector>

#include "engine/device.hpp"

namespace signet {

struct Timing {
  double seconds = 0;  // the median
  double spread = 0;   // between the quartiles, as a share of the median
};

Timing summarize(std::vector<double> seconds);

inline constexpr int kTimingRounds = 9;

// After a warm-up. Each round queues `run` for long enough to hide the wait at the end.
Timing time_of(kernels::Device& device, const std::function<void()>& run, int rounds = kTimingRounds);

// The best that a device does, and so the least time in which it could do some work.
struct Peaks {
  double flops = 0, bytes = 0;  // a second

  double floor(double work_flops, double work_bytes) const;
};

// By a large matrix product at the device's precision, and by a pass over more memory than its caches hold.
Peaks measure_peaks(const Device& device);

}  // namespace signet
