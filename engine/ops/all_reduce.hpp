#pragma once

#include "engine/operation.hpp"

namespace signet::ops {

// Result i is the sum of input i over all ranks. One more input may follow, which is only waited for.
struct AllReduce final : Operation {
  explicit AllReduce(std::shared_ptr<kernels::Ranks> world) : ranks(std::move(world)) {}

  std::string name() const override { return "all_reduce"; }
  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override;

  std::shared_ptr<kernels::Ranks> ranks;
};

}  // namespace signet::ops
