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

  // Starts to load the first tensor that the epilogue reads. Doing so for several rows before finishing any makes
  // their waits overlap.
  __device__ __forceinline__ Pairs fetch_ahead(const Epilogue& epilogue, int row) const {
    return fetch(epilogue.residual ? epilogue.residual.view : epilogue.gate, row);
  }

  // Epilogue::operator() for all the channels at once.
  __device__ __forceinline__ void finish(Floats& sums, const Epilogue& epilogue, int row, const Floats& bias,
                                         Pairs fetched) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) sums.at[i] += bias.at[i];
    if (const Residual& residual = epilogue.residual) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        sums.at[i] = residual.join(sums.at[i], element(residual.view, row, i, fetched), epilogue.activation);
      }
      fetched = fetch(epilogue.gate, row);
    } else if (epilogue.activation != Activation{}) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) sums.at[i] = epilogue.activation(sums.at[i]);
    }
    if (!epilogue.gate) return;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      sums.at[i] = epilogue.gate_activation.gradient(sums.at[i], element(epilogue.gate, row, i, fetched));
    }
  }

  // Only bf16 is fetched. float32 is read when it is needed.
  __device__ __forceinline__ Pairs fetch(const View& view, int row) const {
    if (!view || view.type != DType::kBfloat16 || row < 0) return {};
    return *reinterpret_cast<const Pairs*>(view.as<Bfloat16>() + offset(view, row));
  }

  __device__ __forceinline__ float element(const View& view, int row, int i, const Pairs& fetched) const {
    if (view.type == DType::kFloat32 && i < count) return view.as<float>()[offset(view, row) + i];
    return i % 2 == 0 ? low_bfloat16(fetched.at[i / 2]) : high_bfloat16(fetched.at[i / 2]);
  }
};

__device__ __forceinline__ float bias_of(const Epilogue& epilogue, int channel, int channels) {
  return epilogue.bias != nullptr && channel < channels ? epilogue.bias[channel] : 0;
}

}  // namespace signet::kernels::cuda::tensor_core
