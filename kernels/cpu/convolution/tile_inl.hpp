// A tile of sums in registers, for the instruction set being compiled. Highway includes this file once for each.
#if defined(SIGNET_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SIGNET_TILE_INL
#undef SIGNET_TILE_INL
#else
#define SIGNET_TILE_INL
#endif

#include "kernels/cpu/convolution/lanes_inl.hpp"
#include "kernels/cpu/convolution/vector_kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace signet::kernels::cpu::HWY_NAMESPACE {

// The sums fill three quarters of the registers: 32 on AVX-512 and ARM, and otherwise 16.
inline constexpr int kTileRows = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? kMostTileRows : kMostTileRows / 2;

// In memory, its rows follow one another.
template <int kVectors>
struct Tile {
  static constexpr int kPitch = kVectors * kLanes;

  // From zeros, if `stored` is null.
  HWY_INLINE explicit Tile(const float* stored) {
#pragma GCC unroll 8
    for (int i = 0; i < kTileRows; ++i) {
      for (int v = 0; v < kVectors; ++v) {
        sums[i][v] = stored != nullptr ? hn::Load(kFloats, stored + i * kPitch + v * kLanes) : hn::Zero(kFloats);
      }
    }
  }

  // The one multiplication behind all three passes: a row of b, times a float for each row of the tile.
  HWY_INLINE void add_outer_product(const float* const (&rows)[kTileRows], Index column, const float* b) {
    Vector b_row[kVectors];
    for (int v = 0; v < kVectors; ++v) b_row[v] = hn::Load(kFloats, b + v * kLanes);
#pragma GCC unroll 8
    for (int i = 0; i < kTileRows; ++i) {
      const Vector factor = hn::Set(kFloats, rows[i][column]);
      for (int v = 0; v < kVectors; ++v) sums[i][v] = hn::MulAdd(factor, b_row[v], sums[i][v]);
    }
  }

  HWY_INLINE void store(float* to) const {
#pragma GCC unroll 8
    for (int i = 0; i < kTileRows; ++i) {
      for (int v = 0; v < kVectors; ++v) hn::Store(sums[i][v], kFloats, to + i * kPitch + v * kLanes);
    }
  }

  Vector sums[kTileRows][kVectors];
};

}  // namespace signet::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
