// The devices that a test runs on. The same test objects are linked twice: once for the CPU and a real GPU, and
// once for the emulator.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "kernels/device.hpp"

namespace signet::testing {

std::vector<kernels::Tier> tiers_under_test();

// Null where this machine has no such device.
std::unique_ptr<kernels::Device> open_tier(kernels::Tier tier);

// A fixture for TEST_P that runs once on each tier, and skips those that are absent.
class OnEachTier : public ::testing::TestWithParam<kernels::Tier> {
 protected:
  void SetUp() override {
    backend = open_tier(GetParam());
    if (!backend) GTEST_SKIP() << "no GPU of this tier";
  }

  std::shared_ptr<kernels::Device> backend;
};

inline std::string tier_test_name(const ::testing::TestParamInfo<kernels::Tier>& info) {
  std::string name(kernels::name_of(info.param));
  std::erase(name, '-');
  return name;
}

#define SIGNET_ON_EACH_TIER(Suite)                                                              \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(::signet::testing::tiers_under_test()), \
                           ::signet::testing::tier_test_name)

}  // namespace signet::testing
