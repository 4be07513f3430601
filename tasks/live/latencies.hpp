#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

namespace signet::tasks::live {

// Quantiles of any number of durations in a fixed space: each is counted in a bin that is 1% wider than the last.
class Latencies {
 public:
  void add(double milliseconds) {
    const double bin = std::ceil(std::log(std::max(milliseconds / kShortest, 1.0)) / std::log(kRatio));
    ++counts_[std::min(static_cast<std::size_t>(bin), counts_.size() - 1)];
    ++total_;
  }

  // Rounded up. Not a number if there are none.
  double quantile(double share) const {
    std::int64_t so_far = 0;
    for (std::size_t bin = 0; bin < counts_.size() && total_ > 0; ++bin) {
      so_far += counts_[bin];
      if (so_far >= share * total_) return kShortest * std::pow(kRatio, bin);
    }
    return NAN;
  }

 private:
  static constexpr double kShortest = 0.01, kRatio = 1.01;

  std::array<std::int64_t, 1600> counts_{};  // up to 80 seconds
  std::int64_t total_ = 0;
};

}  // namespace signet::tasks::live
