#include "tests/support/devices.hpp"

namespace signet::testing {

using kernels::Tier;

std::vector<Tier> tiers_under_test() { return {Tier::kCpu, Tier::kPlainCuda, Tier::kTensorCore, Tier::kHopper}; }

std::unique_ptr<kernels::Device> open_tier(Tier tier) {
  if (tier == Tier::kCpu) return kernels::open_cpu();
  const auto cards = kernels::survey_cuda().devices;
  return !cards.empty() && cards.front().tier >= tier ? kernels::open_cuda(0, tier) : nullptr;
}

}  // namespace signet::testing
