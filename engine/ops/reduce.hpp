#pragma once

#include "engine/operation.hpp"

namespace signet::ops {

// Reduces the neighbouring axes from `first` up to, but not including, `end`.
struct Reduce final : Operation {
  Reduce(kernels::Reduction reduction, int first_axis, int end_axis)
      : kind(reduction), first(first_axis), end(end_axis) {}

  std::string name() const override;
  Tensor gradient(const Backward& backward, int input) const override;
  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override;
  Demand demand(int /*input*/) const override { return Demand::kTolerant; }

  kernels::Reduction kind;
  int first, end;
};

}  // namespace signet::ops
