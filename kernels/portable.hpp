// What a formula needs in order to be written once, for host and device.
#pragma once

#include <cstdint>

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

}  // namespace signet::kernels
