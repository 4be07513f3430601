#pragma once

#include "engine/operation.hpp"

namespace signet::ops {

// The same elements in the same order, in the shape and type of the result.
struct Copy : Operation {
  std::string name() const override { return "copy"; }
  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override;
  Demand demand(int /*input*/) const override { return Demand::kLikeResult; }
  bool can_round() const override { return true; }
};

// A copy that need not be made: where both lie in memory alike, the result shares its input's buffer.
struct Reshape : Copy {
  std::string name() const override { return "reshape"; }
  Tensor gradient(const Backward& backward, int input) const override;
};

}  // namespace signet::ops
