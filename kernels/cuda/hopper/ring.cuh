// Stages of shared memory that TMA fills and wgmma empties, round and round. Each has two barriers: one tells the
// warpgroups that it is full, and one tells the loader that it is empty again.
#pragma once

#include <cstdint>

#include "kernels/cuda/hopper/warpgroup.cuh"

namespace signet::kernels::cuda::hopper {

struct Stage {
  std::uint32_t start, full, empty;

  // Each warp that reads the stage does this, since each waits only for its own wgmma.
  __device__ __forceinline__ void release(Worker worker) const {
    if (worker.lane() == 0) barrier_arrive(empty);
  }
};

// Each thread has its own copy, which knows the stage that this thread comes to next.
template <int Stages, int StageBytes>
class Ring {
 public:
  static_assert(StageBytes % kSwizzleBytes == 0);
  static constexpr int kBytes = Stages * StageBytes;
  static constexpr int kBarriersBytes = 2 * Stages * kBarrierBytes;

  __device__ Ring(std::uint32_t start, std::uint32_t barriers) : start_(start), barriers_(barriers) {}

  // One thread does this, and then the block synchronises.
  __device__ __forceinline__ void init(int reading_warpgroups) const {
    for (int number = 0; number < Stages; ++number) {
      barrier_init(stage(number).full, 1);
      barrier_init(stage(number).empty, reading_warpgroups * kWarpgroupSize / kWarpSize);
    }
    fence_async_proxy();
  }

  // For the loader: waits until the next stage is empty. It must then be sent exactly this many bytes.
  __device__ __forceinline__ Stage begin_loads(int bytes) {
    barrier_wait(stage(next_).empty, parity_ ^ 1);
    barrier_arrive_expecting(stage(next_).full, bytes);
    return advance();
  }

  // For the warpgroups: waits until the next stage is full.
  __device__ __forceinline__ Stage await_loads() {
    barrier_wait(stage(next_).full, parity_);
    return advance();
  }

 private:
  __device__ __forceinline__ Stage stage(int number) const {
    const std::uint32_t full = barriers_ + 2 * number * kBarrierBytes;
    return {start_ + number * StageBytes, full, full + kBarrierBytes};
  }

  __device__ __forceinline__ Stage advance() {
    const Stage current = stage(next_);
    if (++next_ == Stages) {
      next_ = 0;
      parity_ ^= 1;
    }
    return current;
  }

  std::uint32_t start_, barriers_;
  int next_ = 0;
  int parity_ = 0;
};

}  // namespace signet::kernels::cuda::hopper
