#include "layers/rate_schedule.hpp"

#include <cmath>
#include <numbers>

namespace signet {

float rate_factor(RateSchedule schedule, double progress) {
  const auto ease = [](double from, double to, double share) {
    return static_cast<float>(std::lerp(to, from, (1 + std::cos(std::numbers::pi * share)) / 2));
  };
  constexpr double kRise = 0.3;
  if (schedule == RateSchedule::kConstant) return 1;
  if (schedule == RateSchedule::kCosine) return ease(1, 0, progress);
  return progress < kRise ? ease(1.0 / 25, 1, progress / kRise) : ease(1, 0, (progress - kRise) / (1 - kRise));
}

}  // namespace signet
