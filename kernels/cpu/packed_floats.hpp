#pragma once

#include <cstring>

#include "kernels/view.hpp"

namespace signet::kernels::cpu {

// The Access (see columns/job.hpp) for float32 channels that fill whole vectors. It uses the compiler's own vector
// type, which unlike Highway's may pass through code that is shared by all instruction sets.
template <int kFloats>
struct PackedFloats {
  using Vector [[gnu::vector_size(kFloats * sizeof(float))]] = float;
  static constexpr int kWidth = kFloats;
  static constexpr int kStrip = 8;

  static bool suits(const View& view) { return !view || (view.type == DType::kFloat32 && view.channels % kWidth == 0); }

  // A walk down a column is too short for the processor to notice, so each step fetches for a later part of the rows.
  static float* reach(const View& view, Index row, int column) {
    float* address = view.as<float>() + view.offset(row, column * kWidth);
    __builtin_prefetch(address + 16 * view.pitch + 1024);
    return address;
  }

  static Vector load(const View& view, Index row, int column, bool present = true) {
    if (!present) [[unlikely]]
      return Vector{};
    return per_channel(reach(view, row, column), kWidth, 0);
  }

  static Vector per_channel(const float* values, int /*channels*/, int column) {
    Vector vector;
    std::memcpy(&vector, values + column * kWidth, sizeof vector);
    return vector;
  }

  static void store(const View& view, Index row, int column, const Vector& vector) {
    std::memcpy(reach(view, row, column), &vector, sizeof vector);
  }

  template <class Formula>
  static Vector each(const Vector& x, Formula formula) {
    return formula(x);
  }
};

}  // namespace signet::kernels::cpu
