// Finishing and storing the sums of 4 or 8 neighbouring channels of one pixel, with one wide access where possible.
#pragma once

#include <cstdint>

#include "kernels/convolution.hpp"
#include "kernels/cuda/kernel.cuh"

namespace signet::kernels::cuda::tensor_core {

// Moves as one load or store.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Vector {
  T at[kCount];
};

// Only the first `count` of the kCount values belong to the result. In a bf16 view, `channel` is a multiple of kCount.
template <int kCount>
struct Channels {
  using Floats = Vector<float, kCount>;
  using Pairs = Vector<std::uint32_t, kCount / 2>;

  int channel;
  int count;

  // Numbers without a sign need no second register to become offsets.
  __device__ __forceinline__ Index offset(const View& view, int row) const {
    return view.offset(static_cast<unsigned>(row), static_cast<unsigned>(channel));
  }

  __device__ __forceinline__ Floats load(const View& view, int row) const {
    Floats values;
    const Index first = offset(view, row);
    if (view.type == DType::kBfloat16) {
      const Pairs pairs = *reinterpret_cast<const Pairs*>(view.as<Bfloat16>() + first);
#pragma unroll
      for (int i = 0; i < kCount / 2; ++i) {
        values.at[2 * i] = low_bfloat16(pairs.at[i]);
        values.at[2 * i + 1] = high_bfloat16(pairs.at[i]);
      }
    } else {
#pragma unroll
      for (int i = 0; i < kCount; ++i) values.at[i] = i < count ? view.as<float>()[first + i] : 0;
    }
    return values;
  }

  __device__ __forceinline__ void store(const View& view, int row, const Floats& values) const {
    const Index first = offset(view, row);
    if (view.type == DType::kBfloat16) {
      Pairs pairs;
#pragma unroll
      for (int i = 0; i < kCount / 2; ++i) pairs.at[i] = pack_bfloat16(values.at[2 * i], values.at[2 * i + 1]);
      Bfloat16* to = view.as<Bfloat16>() + first;
      if (count >= kCount) {
        *reinterpret_cast<Pairs*>(to) = pairs;
        return;
      }
#pragma unroll
      for (int i = 0; i < kCount - 1; ++i) {
        if (i < count) to[i].bits = static_cast<std::uint16_t>(pairs.at[i / 2] >> i % 2 * 16);
      }
      return;
    }
    float* to = view.as<float>() + first;
    if (count >= kCount && reinterpret_cast<std::uintptr_t>(to) % alignof(Floats) == 0) {
      *reinterpret_cast<Floats*>(to) = values;
      return;
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (i < count) to[i] = values.at[i];
    }
  }

  // Epilogue::operator() for all the channels at once. The caller has fetched the bias, which many pixels share.
  __device__ __forceinline__ void finish(Floats& sums, const Epilogue& epilogue, const Floats& bias, int row) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) sums.at[i] += bias.at[i];
    if (epilogue.activation != Activation{}) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) sums.at[i] = epilogue.activation(sums.at[i]);
    }
    if (!epilogue.gate) return;
    const Floats gate = load(epilogue.gate, row);
#pragma unroll
    for (int i = 0; i < kCount; ++i) sums.at[i] *= epilogue.gate_activation.derivative(gate.at[i]);
  }
};

__device__ __forceinline__ float bias_of(const Epilogue& epilogue, int channel, int channels) {
  return epilogue.bias != nullptr && channel < channels ? epilogue.bias[channel] : 0;
}

}  // namespace signet::kernels::cuda::tensor_core
