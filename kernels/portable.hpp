// What a formula needs in order to be written once, for host and device.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#ifdef __CUDACC__
#define SIGNET_HD __host__ __device__ __forceinline__
#else
#define SIGNET_HD inline
#endif

namespace signet::kernels {

// Counts and offsets of elements. A tensor may hold more than 2^31 of them; a single axis may not.
using Index = std::int64_t;

template <class A, class B>
SIGNET_HD constexpr auto ceil_div(A a, B b) {
  return (a + b - 1) / b;
}

template <class A, class B>
SIGNET_HD constexpr auto round_up(A a, B multiple) {
  return ceil_div(a, multiple) * multiple;
}

// Unlike fmaxf, this passes a NaN on.
SIGNET_HD float maximum(float a, float b) { return a > b || a != a ? a : b; }

SIGNET_HD int count_ones(std::uint64_t bits) {
#ifdef __CUDA_ARCH__
  return __popcll(bits);
#else
  return __builtin_popcountll(bits);
#endif
}

// sin(pi x). On a GPU, sinf() would bring along local memory for reducing huge angles.
SIGNET_HD float sin_pi(float x) {
#ifdef __CUDA_ARCH__
  return sinpif(x);
#else
  return std::sin(x * std::numbers::pi_v<float>);
#endif
}

}  // namespace signet::kernels
