#pragma once

#include "engine/operation.hpp"

namespace signet::ops {

struct Elementwise final : Operation {
  explicit Elementwise(kernels::Formula applied) : formula(applied) {}

  std::string name() const override { return std::string(name_of(formula.function)); }
  Tensor gradient(const Backward& backward, int input) const override;
  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override;
  Demand demand(int /*input*/) const override { return Demand::kLikeResult; }
  bool can_round() const override { return true; }
  bool reads_slices() const override { return true; }
  bool can_overwrite(int /*output*/, int /*input*/) const override { return true; }

  kernels::Formula formula;
};

}  // namespace signet::ops
