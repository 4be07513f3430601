#pragma once

#include <functional>
#include <variant>

#include "engine/operation.hpp"
#include "engine/ops/strided.hpp"

namespace signet::ops {

// The same elements in the same order, in the shape and type of the result.
struct Copy : Operation {
  std::string name() const override { return "copy"; }
  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override;
  Demand demand(int /*input*/) const override { return Demand::kLikeResult; }
  bool can_round() const override { return true; }
  bool reads_slices() const override { return true; }
};

// A copy that need not be made: where both lie in memory alike, the result shares its input's buffer.
struct Reshape : Copy {
  std::string name() const override { return "reshape"; }
  bool reads_slices() const override { return false; }
  Tensor gradient(const Backward& backward, int input) const override;
};

// Copies its input by walking it in another way.
struct Gather final : Copy {
  struct Broadcast {};
  struct Transpose {
    std::vector<int> order;
  };
  struct Slice {
    int axis, begin, end;
  };
  using Kind = std::variant<Broadcast, Transpose, Slice>;
  using Rule = std::function<Tensor(const Tensor& dy)>;

  Gather(Kind meaning, Walk way, Rule backward)
      : kind(std::move(meaning)), walk(std::move(way)), rule(std::move(backward)) {}

  std::string name() const override;
  Tensor gradient(const Backward& backward, int /*input*/) const override { return rule(backward.dy); }
  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override;

  Kind kind;
  Walk walk;
  Rule rule;
};

std::shared_ptr<const Operation> slicing(const Shape& whole, Gather::Slice part, Gather::Rule rule = {});

struct Concatenate final : Copy {
  explicit Concatenate(int along) : axis(along) {}

  std::string name() const override { return "concatenate"; }
  Tensor gradient(const Backward& backward, int input) const override;
  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override;

  int axis;
};

}  // namespace signet::ops
