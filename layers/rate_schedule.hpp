#pragma once

#include <array>
#include <cstdint>

namespace signet {

enum class RateSchedule : std::uint8_t {
  kConstant,
  kCosine,    // from the peak down to zero
  kOneCycle,  // up from a 25th of the peak for 30% of the run, and then down to zero, both along a cosine
};
inline constexpr std::array kRateScheduleNames{"constant", "cosine", "one-cycle"};

// The share of the peak learning rate at `progress`, which goes from 0 to 1 over the run.
float rate_factor(RateSchedule schedule, double progress);

}  // namespace signet
