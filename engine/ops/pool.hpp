#pragma once

#include "engine/operation.hpp"

namespace signet::ops {

// x to y and, for a maximum, the winners.
struct Pool final : Operation {
  static constexpr int kWinners = 1;

  Pool(kernels::Pooling pooling, const kernels::Window& geometry) : kind(pooling), window(geometry) {}

  std::string name() const override { return kind == kernels::Pooling::kAverage ? "average_pool" : "max_pool"; }
  Tensor gradient(const Backward& backward, int input) const override;
  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override;
  Demand demand(int /*input*/) const override { return Demand::kLikeResult; }
  bool can_round() const override { return true; }
  bool reads_slices() const override { return true; }
  bool can_skip(int output) const override { return output == kWinners; }

  kernels::Pooling kind;
  kernels::Window window;
};

// dy and, for a maximum, the winners, to dx.
struct PoolGradient final : Operation {
  static constexpr int kWinners = 1;

  explicit PoolGradient(Pool of) : pool(std::move(of)) {}

  std::string name() const override { return pool.name() + "_gradient"; }
  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override;
  Demand demand(int /*input*/) const override { return Demand::kLikeResult; }
  bool can_round() const override { return true; }
  bool reads_slices() const override { return true; }

  Pool pool;
};

}  // namespace signet::ops
