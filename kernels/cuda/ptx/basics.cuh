// What every card has. Beside these wrappers, kernels use the following built-ins, which the emulator defines too:
//
//   threadIdx.x, blockIdx.x, blockDim.x, gridDim.x       __syncthreads, __syncwarp
//   __shfl_sync, __shfl_xor_sync, __shfl_down_sync       min, max, __ldg, __float_as_uint, __uint_as_float
//   uint2, uint4, float2, float4                         atomicAdd on integers, and the functions of <cmath>
#pragma once

#include <cstdint>

#include "kernels/view.hpp"

namespace signet::kernels::cuda {

// The block's shared memory, as much as its launch asked for, aligned to 128 bytes.
template <class T>
__device__ __forceinline__ T* shared_memory() {
  extern __shared__ __align__(128) unsigned char dynamic_shared[];
  return reinterpret_cast<T*>(dynamic_shared);
}

// PTX instructions name a place in shared memory by a 32-bit address.
__device__ __forceinline__ std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

// Rounds two values as to_bfloat16() does, in one instruction where the card has it.
__device__ __forceinline__ std::uint32_t pack_bfloat16(float low, float high) {
#if __CUDA_ARCH__ >= 800
  std::uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  return to_bfloat16(low).bits | static_cast<std::uint32_t>(to_bfloat16(high).bits) << 16;
#endif
}

}  // namespace signet::kernels::cuda
