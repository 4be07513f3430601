// For the tests of everything above the kernels.
#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "engine/grad.hpp"
#include "engine/ops.hpp"
#include "engine/program.hpp"
#include "kernels/random.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/files.hpp"

namespace signet::testing {

using Floats = std::vector<float>;

// Uniform in [-1, 1).
inline Floats random_floats(Index count, std::uint64_t seed) {
  Floats values(count);
  for (Index i = 0; i < count; ++i) values[i] = kernels::Random{seed}.stream(0).symmetric(i);
  return values;
}

inline Tensor random_tensor(const Shape& shape, std::uint64_t seed) {
  return {shape, random_floats(count_of(shape), seed)};
}

// The values of these tensors from one run.
inline std::vector<Floats> compute(const std::vector<Tensor>& tensors, const CompileOptions& options) {
  Program program = compile({}, tensors, {}, options);
  program.run();
  std::vector<Floats> values(tensors.size());
  for (int i = 0; i < std::ssize(values); ++i) values[i] = program.output(i);
  return values;
}

// Each element is within `share` of the largest expected magnitude.
inline auto is_close_to(const Floats& expected, double share) {
  float largest = 0;
  for (const float value : expected) largest = std::max(largest, std::abs(value));
  return ::testing::Pointwise(::testing::FloatNear(static_cast<float>(share * largest)), expected);
}

class OnEachDevice : public OnEachTier {
 protected:
  Device exact() const { return Device(backend, Precision::kFloat32); }
  // bf16 on every GPU tier.
  Device fast() const {
    return Device(backend, GetParam() == kernels::Tier::kCpu ? Precision::kFloat32 : Precision::kBfloat16);
  }

  Floats values_of(const Tensor& tensor) const { return compute({tensor}, {exact()}).front(); }
};

}  // namespace signet::testing
