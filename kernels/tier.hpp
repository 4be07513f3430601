#pragma once

#include <cstdint>
#include <string_view>

namespace signet::kernels {

// The families of kernels. A CUDA tier leaves the shapes that it declines to the tiers before it.
enum class Tier : std::uint8_t { kCpu, kPlainCuda, kTensorCore, kHopper };

constexpr std::string_view name_of(Tier tier) {
  switch (tier) {
    case Tier::kCpu:
      return "cpu";
    case Tier::kPlainCuda:
      return "plain-cuda";
    case Tier::kTensorCore:
      return "tensor-core";
    case Tier::kHopper:
      return "hopper";
  }
  return {};
}

}  // namespace signet::kernels
