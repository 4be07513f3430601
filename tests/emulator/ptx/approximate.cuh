// The models of `kernels/cuda/ptx/approximate.cuh`. They are as wrong as the instructions may be: by the last bit.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace signet::kernels::cuda {

inline float with_last_bit_cleared(float x) { return std::bit_cast<float>(std::bit_cast<std::uint32_t>(x) & ~1U); }

inline float approximate_sqrt(float x) { return with_last_bit_cleared(std::sqrt(x)); }
inline float approximate_reciprocal(float x) { return with_last_bit_cleared(1 / x); }

}  // namespace signet::kernels::cuda
