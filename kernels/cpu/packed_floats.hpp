#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "kernels/view.hpp"

namespace signet::kernels::cpu {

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

  template <class Formula>
  static Vector each(const Vector& x, Formula formula) {
    return formula(x);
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

  // A NaN in b is added on, as GCC takes two conditions in one choice apart lane by lane.
  static Values maximum(const Values& a, const Values& b) {
    return (b > a ? b : a) + (b <= values(INFINITY) ? Values{} : b);
  }

  static Taps if_greater(const Values& a, const Values& b, const Taps& yes, const Taps& no) { return a > b ? yes : no; }
  static Taps earlier(const Taps& a, const Taps& b, int shift) { return a < b + shift ? a : b + shift; }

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
    return winners == tap ? sum + dy : sum;
  }
};

}  // namespace signet::kernels::cpu
