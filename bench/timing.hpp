// The one way in which work is timed, Signet's and its rivals'.
#pragma once

#include <functional>

#include "kernels/device.hpp"

namespace signet::bench {

inline constexpr int kTimingRounds = 9;

// The median time of `run`, after a warm-up. Each round queues it for long enough to hide the wait at the end.
double median_seconds(kernels::Device& device, const std::function<void()>& run, int rounds = kTimingRounds);

// How many sets of operands a convolution goes through in turn, so that a GPU's L2 cache does not hold the next.
// The CPU gets one, as a layer there does find its input in cache.
int operand_copies(const kernels::Device& device, const kernels::ConvShape& shape, kernels::DType type);

}  // namespace signet::bench
