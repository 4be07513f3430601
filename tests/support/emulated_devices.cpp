#include "tests/support/devices.hpp"

namespace signet::testing {

using kernels::Tier;

std::vector<Tier> tiers_under_test() { return {Tier::kPlainCuda, Tier::kTensorCore, Tier::kHopper}; }

std::unique_ptr<kernels::Device> open_tier(Tier tier) {
  return tier == Tier::kCpu ? kernels::open_cpu() : kernels::open_cuda(0, tier);
}

}  // namespace signet::testing
