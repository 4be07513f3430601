// What the two Hopper rungs share. A block stays on its multiprocessor, keeps all the weights in shared memory, and
// works through tiles of 8 x 32 pixels. One thread asks TMA for the pixels. A warpgroup of 128 multiplies them.
#pragma once

#include <algorithm>

#include "examples/ladder/layer.hpp"
#include "kernels/cuda/hopper/warpgroup.cuh"

namespace signet::kernels::cuda::ladder {

inline constexpr int kTileWidth = 8;
inline constexpr int kTileHeight = 32;
inline constexpr int kTilePixels = kTileWidth * kTileHeight;
inline constexpr int kPixelBytes = kChannels * sizeof(Bfloat16);
inline constexpr int kTileBytes = kTilePixels * kPixelBytes;
inline constexpr int kTapBytes = kFilters * kPixelBytes;
inline constexpr int kSlices = kChannels / hopper::kSlice;  // a wgmma takes 16 channels
inline constexpr int kThreads = hopper::kWarpgroupSize + kWarpSize;

// A thread's share of 64 filters by 256 pixels.
using Sums = float[kFilters * kTilePixels / hopper::kWarpgroupSize];

struct Corner {
  int column, row, image;
};

struct Job {
  // TMA loads the input in boxes of this size.
  Job(const Layer& layer, int box_width, int box_height)
      : input(encode_tiled({rows_of(layer.input), {layer.width, layer.height, layer.images}},
                           {box_width, box_height, 1})),
        weights(encode_tiled({rows_of(layer.weights), {kTaps, kFilters, 1}}, {1, kFilters, 1})),
        output(encode_tiled({rows_of(layer.output), {layer.width, layer.height, layer.images}},
                            {kTileWidth, kTileHeight, 1})),
        across(ceil_div(layer.width, kTileWidth)),
        down(ceil_div(layer.height, kTileHeight)),
        tiles(across * down * layer.images) {}

  static View rows_of(Bfloat16* data) { return {data, DType::kBfloat16, kChannels, kChannels}; }

  __device__ Corner corner(int tile) const {
    return {tile % across * kTileWidth, tile / across % down * kTileHeight, tile / across / down};
  }

  TensorMap input, weights, output;
  int across, down, tiles;
};

// Shared memory: the weights, a tile of results, and a ring of stages that each hold one box. The n-th box of a block
// is its turn n. A stage has two barriers: TMA tells when it is full, and the four warps when it is empty again.
template <int kStages, int kBoxBytes>
class Pipeline {
 public:
  static LaunchShape launch_shape(const Job& job, const Card& card) {
    const int bytes = kSwizzleBytes + kBarriersAt + (2 * kStages + 1) * hopper::kBarrierBytes;
    return {std::min(job.tiles, card.multiprocessors), kThreads, bytes};
  }

  __device__ Pipeline() {
    if (threadIdx.x == 0) {
      barrier_init(weights_full(), 1);
      for (int turn = 0; turn < kStages; ++turn) {
        barrier_init(full(turn), 1);
        barrier_init(empty(turn), hopper::kWarpgroupSize / kWarpSize);
      }
      fence_async_proxy();
    }
    __syncthreads();
  }

  __device__ bool multiplies() const { return worker_.warpgroup == 0; }
  __device__ bool loads() const { return worker_.warpgroup == 1 && worker_.leads(); }

  // For the thread that loads.

  __device__ void load_weights(const Job& job) const {
    barrier_arrive_expecting(weights_full(), kTaps * kTapBytes);
    for (int tap = 0; tap < kTaps; ++tap) load_box(weights(tap), job.weights, weights_full(), 0, tap);
  }

  // What lies outside the image arrives as zeros, which is the layer's border.
  __device__ void load(const Job& job, int turn, Corner corner) const {
    barrier_wait(empty(turn), (turn / kStages & 1) ^ 1);
    barrier_arrive_expecting(full(turn), kBoxBytes);
    load_box(stage(turn), job.input, full(turn), 0, corner.column, corner.row, corner.image);
  }

  // For the warpgroup that multiplies.

  __device__ void wait_for_weights() const { barrier_wait(weights_full(), 0); }

  // Returns the box's address.
  __device__ std::uint32_t wait_for(int turn) const {
    barrier_wait(full(turn), turn / kStages & 1);
    return stage(turn);
  }

  __device__ void release(int turn) const {
    if (worker_.lane() == 0) barrier_arrive(empty(turn));
  }

  // Starts to add one tap to the sums, or for tap 0 to set them. The pixels' rows of eight lie `row_bytes` apart.
  __device__ __forceinline__ void multiply(Sums& sums, int tap, std::uint32_t pixels, int row_bytes) const {
    wgmma_fence();
#pragma unroll
    for (int slice = 0; slice < kSlices; ++slice) {
      wgmma<false, false>(sums, hopper::describe_operand<false>(weights(tap), slice),
                          hopper::describe_operand<false>(pixels, slice, row_bytes), tap > 0 || slice > 0);
    }
    wgmma_commit();
  }

  // stmatrix turns filters by pixels into pixels by filters. TMA takes them from there, and drops what lies outside.
  __device__ __forceinline__ void store(const Job& job, Sums& sums, Corner corner) const {
    pin(sums);
    finish_stores();
    sync_warpgroup(0);
    const int lane = worker_.lane();
    const int pixel = lane / 16 * 8 + lane % 8, piece = 2 * worker_.warp() + lane / 8 % 2;
#pragma unroll
    for (int i = 0; i < kTilePixels / 16; ++i) {
      const float* eight = sums + 8 * i;
      store_matrices<true>(swizzled(results() + (16 * i + pixel) * kPixelBytes + piece * kPieceBytes),
                           {pack_bfloat16(eight[0], eight[1]), pack_bfloat16(eight[2], eight[3]),
                            pack_bfloat16(eight[4], eight[5]), pack_bfloat16(eight[6], eight[7])});
    }
    hopper::publish(worker_);
    if (worker_.leads()) {
      store_box(job.output, results(), 0, corner.column, corner.row, corner.image);
      commit_stores();
    }
    __syncwarp();
  }

  __device__ void finish_stores() const {
    if (worker_.leads()) wait_for_stores<0>();
  }

 private:
  static constexpr int kStageBytes = round_up(kBoxBytes, kSwizzleBytes);
  static constexpr int kBarriersAt = kTaps * kTapBytes + kTileBytes + kStages * kStageBytes;

  __device__ std::uint32_t weights(int tap) const { return start_ + tap * kTapBytes; }
  __device__ std::uint32_t results() const { return weights(kTaps); }
  __device__ std::uint32_t stage(int turn) const { return results() + kTileBytes + turn % kStages * kStageBytes; }
  __device__ std::uint32_t barrier(int number) const { return start_ + kBarriersAt + number * hopper::kBarrierBytes; }
  __device__ std::uint32_t full(int turn) const { return barrier(turn % kStages); }
  __device__ std::uint32_t empty(int turn) const { return barrier(kStages + turn % kStages); }
  __device__ std::uint32_t weights_full() const { return barrier(2 * kStages); }

  hopper::Worker worker_;
  std::uint32_t start_ = hopper::aligned_shared_memory();
};

}  // namespace signet::kernels::cuda::ladder
