// The main loop of all three passes: a ring of stages in shared memory, which TMA fills and wgmma empties. The loader
// runs as far ahead as the ring allows, so the next tile's operands arrive while this tile's sums are stored.
#pragma once

#include <cstdint>

#include "kernels/cuda/hopper/warpgroup.cuh"

namespace signet::kernels::cuda::hopper {

// Two chunks of shared memory through which a warpgroup's results leave: it fills one while TMA reads the other.
class Staging {
 public:
  static constexpr int kBytes = 2 * kChunkBytes;

  __device__ Staging(std::uint32_t start, Worker worker) : start_(start + worker.warpgroup * kBytes), worker_(worker) {}

  // Waits for a chunk to be free. The leader commits at most one group of stores for each.
  __device__ __forceinline__ std::uint32_t take() {
    if (worker_.leads()) wait_for_stores<1>();
    sync_warpgroup(worker_.warpgroup);
    offset_ ^= kChunkBytes;
    return start_ + offset_;
  }

  // Shared memory must outlast the stores that read it.
  __device__ __forceinline__ void finish() const {
    if (worker_.leads()) wait_for_stores<0>();
  }

 private:
  std::uint32_t start_;
  std::uint32_t offset_ = 0;
  Worker worker_;
};

// One step of both operands, and the barrier that their loads report to.
struct Stage {
  std::uint32_t rows, columns, full;
};

// Each thread has its own copy, which knows the stage that this thread comes to next.
template <int Rows, int Columns>
class Pipeline {
 public:
  static constexpr int kBlocks = Rows / kChunk / kWarpgroups;  // of 64 rows, for each warpgroup
  static constexpr int kStageBytes = (Rows + Columns) * kBoxRowBytes;
  static constexpr int kStages = 192 * 1024 / kStageBytes;
  static constexpr int kSharedBytes =
      kSwizzleBytes + kStages * (kStageBytes + 2 * kBarrierBytes) + kWarpgroups * Staging::kBytes;

  using Sums = float[kBlocks][Columns / 2];

  // All threads of the block construct it together.
  __device__ __forceinline__ Pipeline() {
    if (const int stage = static_cast<int>(threadIdx.x); stage < kStages) {
      barrier_init(full(stage), 1);
      barrier_init(empty(stage), kWarpgroups * kWarpgroupSize / kWarpSize);  // each warp waits for its own wgmma
      fence_async_proxy();
    }
    __syncthreads();
  }

  __device__ std::uint32_t staging() const { return start_ + kStages * kStageBytes; }

  // For the loader: waits until the next stage is empty. It must then be sent exactly this many bytes.
  __device__ __forceinline__ Stage begin_loads(int bytes) {
    barrier_wait(empty(stage_), parity_ ^ 1);
    barrier_arrive_expecting(full(stage_), bytes);
    return advance();
  }

  // For the warpgroups: adds one tile's products to the sums. `is_half(step)` tells that the second half of a
  // step is all zeros.
  template <bool MnMajorRows, bool MnMajorColumns, class IsHalf>
  __device__ __forceinline__ void multiply(Sums& sums, const Tile& tile, Worker worker, IsHalf is_half) {
#pragma unroll
    for (auto& block : sums) pin(block);
    int previous = 0;
    int step = tile.first_step;
    do {  // given a path that skips the loop, ptxas makes each wgmma wait for the one before
      const bool half = is_half(step);
      const int current = stage_;
      barrier_wait(full(stage_), parity_);
      const Stage stage = advance();
      if (half) {
        issue<MnMajorRows, MnMajorColumns, kChunk / 2>(sums, stage, worker);
      } else {
        issue<MnMajorRows, MnMajorColumns, kChunk>(sums, stage, worker);
      }
      wgmma_wait<1>();  // this step runs on, and the one before has let go of its stage
      if (step > tile.first_step && worker.lane() == 0) barrier_arrive(empty(previous));
      previous = current;
    } while (++step < tile.end_step);
    wgmma_wait<0>();
    if (worker.lane() == 0) barrier_arrive(empty(previous));
#pragma unroll
    for (auto& block : sums) pin(block);
  }

 private:
  // A branch between the fence and the commit would make the compiler fence each multiplication.
  template <bool MnMajorRows, bool MnMajorColumns, int Depth>
  __device__ __forceinline__ static void issue(Sums& sums, Stage stage, Worker worker) {
    wgmma_fence();
#pragma unroll
    for (int slice = 0; slice < Depth / kSlice; ++slice) {
#pragma unroll
      for (int block = 0; block < kBlocks; ++block) {
        const std::uint32_t rows = stage.rows + (worker.warpgroup * kBlocks + block) * kChunkBytes;
        wgmma<MnMajorRows, MnMajorColumns>(sums[block], describe_operand<MnMajorRows>(rows, slice),
                                           describe_operand<MnMajorColumns>(stage.columns, slice), true);
      }
    }
    wgmma_commit();
  }

  __device__ std::uint32_t full(int stage) const {
    return staging() + kWarpgroups * Staging::kBytes + stage * kBarrierBytes;
  }
  __device__ std::uint32_t empty(int stage) const { return full(kStages + stage); }

  __device__ __forceinline__ Stage advance() {
    const std::uint32_t rows = start_ + stage_ * kStageBytes;
    const Stage stage{rows, rows + Rows * kBoxRowBytes, full(stage_)};
    if (++stage_ == kStages) {
      stage_ = 0;
      parity_ ^= 1;
    }
    return stage;
  }

  std::uint32_t start_ = aligned_shared_memory();
  int stage_ = 0;
  int parity_ = 0;
};

// Calls action.operator()<Rows, Columns>() with the plan's tile shape.
template <std::size_t Number = 0, class Action>
void with_tile_shape(const Plan& plan, const Action& action) {
  if constexpr (Number < kTileShapes.size()) {
    if (plan.shape_number != Number) return with_tile_shape<Number + 1>(plan, action);
    action.template operator()<kTileShapes[Number].rows, kTileShapes[Number].columns>();
  }
}

}  // namespace signet::kernels::cuda::hopper
