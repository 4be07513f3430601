#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "kernels/unroll.hpp"
#include "kernels/view.hpp"

namespace signet::kernels::cpu {

// Every choice between vectors goes through this loop, which is vectorised once the instruction set is known. A choice
// between whole vectors gets its kind of mask before that, and for AVX-512 GCC then takes it apart lane by lane.
template <class Formula, class Vector, class... Others>
Vector lane_by_lane(Formula formula, const Vector& first, const Others&... others) {
  Vector result;
  SIGNET_VECTOR_LOOP
  for (std::size_t i = 0; i < sizeof result / sizeof result[0]; ++i) result[i] = formula(first[i], others[i]...);
  return result;
}

template <int kFloats>
struct VectorRanking;  // see columns/max_pool.hpp

// The Access (see columns/job.hpp) for float32 channels that fill whole vectors. It uses the compiler's own vector
// type, which unlike Highway's may pass through code that is shared by all instruction sets.
template <int kFloats>
struct PackedFloats {
  using Vector [[gnu::vector_size(kFloats * sizeof(float))]] = float;
  using Ranking = VectorRanking<kFloats>;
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

  template <class Formula, class... Vectors>
  static Vector each(Formula formula, const Vectors&... vectors) {
    return lane_by_lane(formula, vectors...);
  }
};

template <int kFloats>
struct VectorRanking {
  template <class T>
  struct Of {
    using Vector [[gnu::vector_size(kFloats * sizeof(T))]] = T;
  };
  using Bytes = typename Of<std::uint8_t>::Vector;
  using Shorts = typename Of<std::uint16_t>::Vector;  // GCC converts vectors well only to twice or half the width
  using Values = typename Of<float>::Vector;
  using Taps = typename Of<std::int32_t>::Vector;

  static Values values(float value) { return Values{} + value; }
  static Taps taps(int tap) { return Taps{} + tap; }
  static Values load(const View& x, Index row, int column) { return PackedFloats<kFloats>::load(x, row, column); }

  static Values maximum(const Values& a, const Values& b) {
    return lane_by_lane([](float x, float y) { return kernels::maximum(x, y); }, a, b);
  }

  static Taps if_greater(const Values& a, const Values& b, const Taps& yes, const Taps& no) {
    return lane_by_lane([](int first, int second, float x, float y) { return x > y ? first : second; }, yes, no, a, b);
  }

  static Taps earlier(const Taps& a, const Taps& b, int shift) {
    return lane_by_lane([](int x, int y) { return x < y ? x : y; }, a, b + shift);
  }

  static void store(const View& y, Index row, int column, const Values& values) {
    PackedFloats<kFloats>::store(y, row, column, values);
  }

  static void store_winners(std::uint8_t* to, int /*channels_left*/, const Taps& taps) {
    const Bytes bytes = __builtin_convertvector(__builtin_convertvector(taps, Shorts), Bytes);
    std::memcpy(to, &bytes, sizeof bytes);
  }

  static Taps load_winners(const std::uint8_t* from, int /*channels_left*/) {
    Taps taps;
    for (int i = 0; i < kFloats; ++i) taps[i] = from[i];
    return taps;
  }

  static Values add_if_won(const Values& sum, const Values& dy, const Taps& winners, int tap) {
    return lane_by_lane([tap](float lost, float won, int winner) { return winner == tap ? won : lost; }, sum, sum + dy,
                        winners);
  }
};

}  // namespace signet::kernels::cpu
