// For ThreadSanitizer, which cannot follow the emulator's fibers.

#include "tests/support/devices.hpp"
#include "tests/support/spy.hpp"

namespace signet::testing {

std::vector<kernels::Tier> tiers_under_test() { return {kernels::Tier::kCpu}; }

std::unique_ptr<kernels::Device> open_tier(kernels::Tier /*tier*/) { return cpu_posing_as_gpu(); }

}  // namespace signet::testing
