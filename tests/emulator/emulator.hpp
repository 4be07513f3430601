// A GPU on the CPU, which runs the real source of every kernel. See docs/emulator.md.
#pragma once

#include <cstdint>
#include <memory>

#include "kernels/cuda/runtime.hpp"

namespace signet::emulator {

inline constexpr int kHopperSharedBytes = 232448;

// `seed` picks the order of threads, blocks and graph nodes.
std::unique_ptr<kernels::cuda::CudaDevice> open(const kernels::cuda::Card& card, std::uint64_t seed = 1);

}  // namespace signet::emulator
