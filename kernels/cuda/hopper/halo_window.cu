// A 3x3 layer of up to 64 channels does too little with each pixel to afford loading it once for each tap. Here a
// tile 8 wide and 32 tall is loaded once, with its halo, and a tap is only another start address in it: the swizzle
// depends on the address alone, so wgmma may start at any row.
//
// The weights stay in shared memory as the rows of the product, and the tile's pixels are its 256 columns. The two
// warpgroups take tiles in turn, so one stores while the other multiplies.

#include "kernels/cuda/hopper/halo_window.hpp"

#include <algorithm>
#include <string>

#include "kernels/cuda/hopper/epilogue.cuh"

namespace signet::kernels::cuda::hopper {
namespace {

constexpr int kSide = 3;
constexpr int kTaps = kSide * kSide;
constexpr int kWidth = 8;
constexpr int kHeight = 32;
constexpr int kPixels = kWidth * kHeight;
constexpr int kHaloRowBytes = (kWidth + kSide - 1) * kBoxRowBytes;
constexpr int kHaloBytes = (kHeight + kSide - 1) * kHaloRowBytes;

struct Job {
  TensorMap source, weights, results;
  PixelProduct product;
  Dims size;  // of the result
  Numbering tile_numbers;
  int tiles;
};

// A block's n-th tile is its turn n.
struct SharedMemory {
  static constexpr int kStages = 3;
  static constexpr int kStageBytes = round_up(kHaloBytes, kSwizzleBytes);
  static constexpr int kBarriers = (kWarpgroups + 1) * kStages + 1;
  static constexpr int kBytes = kSwizzleBytes + kTaps * kChunkBytes + kStages * kStageBytes + kBarriers * kBarrierBytes;

  std::uint32_t start = aligned_shared_memory();

  __device__ std::uint32_t weights(int tap) const { return start + tap * kChunkBytes; }
  __device__ std::uint32_t stage(int turn) const { return weights(kTaps) + turn % kStages * kStageBytes; }
  __device__ std::uint32_t barrier(int number) const {
    return weights(kTaps) + kStages * kStageBytes + number * kBarrierBytes;
  }
  __device__ std::uint32_t weights_full() const { return barrier(0); }
  __device__ std::uint32_t empty(int turn) const { return barrier(1 + turn % kStages); }
  // One for each stage and warpgroup: a parity tells nothing to a waiter that does not see every phase.
  __device__ std::uint32_t full(int turn) const { return barrier(1 + kStages + turn % (kWarpgroups * kStages)); }
};

// The first pixel of a tile. Each plane of each image counts as a picture.
struct Corner {
  int picture, h, w;
};

__device__ __forceinline__ Corner corner_of(const Job& job, int tile) {
  const auto [picture, at] = job.tile_numbers.locate(tile);
  return {picture, at.h * kHeight, at.w * kWidth};
}

// Which row of the result takes each pixel of a chunk.
struct ViewRows {
  Dims size;
  Corner corner;
  int first;

  __device__ int operator()(int pixel) const {
    const int h = corner.h + (first + pixel) / kWidth;
    const int w = corner.w + pixel % kWidth;
    return h < size.h && w < size.w ? (corner.picture * size.h + h) * size.w + w : -1;
  }
};

__device__ __forceinline__ void load_operands(const Job& job, SharedMemory shared) {
  barrier_arrive_expecting(shared.weights_full(), kTaps * kChunkBytes);
  for (int tap = 0; tap < kTaps; ++tap) {
    load_box(shared.weights(tap), job.weights, shared.weights_full(), 0,
             job.product.weight_tap({0, tap / kSide, tap % kSide}));
  }
  const Dims pad = job.product.patches.window.pad_before;
  for (int turn = 0, tile = blockIdx.x; tile < job.tiles; ++turn, tile += gridDim.x) {
    const Corner corner = corner_of(job, tile);
    barrier_wait(shared.empty(turn), (turn / SharedMemory::kStages & 1) ^ 1);
    barrier_arrive_expecting(shared.full(turn), kHaloBytes);
    load_box(shared.stage(turn), job.source, shared.full(turn), 0, corner.w - pad.w, corner.h - pad.h, corner.picture);
  }
}

template <bool Transposed>
__device__ __forceinline__ void multiply(float (&sums)[kPixels / 2], SharedMemory shared, int turn, int slices) {
  barrier_wait(shared.full(turn), turn / (kWarpgroups * SharedMemory::kStages) & 1);
#pragma unroll 1
  for (int slice = 0; slice < slices; ++slice) {
    wgmma_fence();
#pragma unroll
    for (int tap = 0; tap < kTaps; ++tap) {
      const std::uint32_t window = shared.stage(turn) + tap / kSide * kHaloRowBytes + tap % kSide * kBoxRowBytes;
      wgmma<Transposed, false>(sums, describe_operand<Transposed>(shared.weights(tap), slice),
                               describe_operand<false>(window, slice, kHaloRowBytes), slice > 0 || tap > 0);
    }
    wgmma_commit();
  }
  wgmma_wait<0>();
  pin(sums);
}

// The results are put together in the stage that held the tile, which is free again on return.
__device__ __forceinline__ void store_results(const Job& job, Worker worker, const float (&sums)[kPixels / 2],
                                              const float (&bias)[2], std::uint32_t stage, Corner corner) {
  const Destination& result = job.product.result;
  const int lane = worker.lane();
  const std::uint32_t place =
      swizzled((lane / 16 * 8 + lane % 8) * kBoxRowBytes + (2 * worker.warp() + lane / 8 % 2) * kPieceBytes);
  sync_warpgroup(worker.warpgroup);  // all four warps have finished reading the tile
#pragma unroll
  for (int j = 0; j < kPixels / 16; ++j) {
    float biased[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) biased[i] = sums[8 * j + i] + bias[i / 2 % 2];
    store_matrices<true>(stage + 16 * j * kBoxRowBytes + place, activate(biased, result.epilogue.activation));
  }
  publish(worker);
  if (needs_threads_to_store(result)) {
#pragma unroll
    for (int first = 0; first < kPixels; first += kChunk) {
      store_by_threads(result, worker, stage + first * kBoxRowBytes, 0, ViewRows{job.size, corner, first});
    }
    publish(worker);  // the reads too must be ordered before TMA's next write to the stage
  } else if (worker.leads()) {
    store_box(job.results, stage, 0, corner.w, corner.h, corner.picture);
    commit_stores();
    wait_for_stores<0>();
  }
}

template <bool Transposed>
__global__ void __launch_bounds__(kThreads, 1) halo_window(const __grid_constant__ Job job) {
  const Worker worker;
  const SharedMemory shared;
  if (threadIdx.x < SharedMemory::kBarriers) {
    barrier_init(shared.barrier(static_cast<int>(threadIdx.x)), 1);
    fence_async_proxy();
  }
  __syncthreads();
  if (!worker.multiplies()) {
    if (worker.leads()) load_operands(job, shared);
    return;
  }

  const Destination& result = job.product.result;
  float bias[2] = {};
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const int channel = worker.first_row() + 8 * i;
    if (result.epilogue.bias != nullptr && channel < result.columns) bias[i] = result.epilogue.bias[channel];
  }
  barrier_wait(shared.weights_full(), 0);
  float sums[kPixels / 2];
  for (int turn = worker.warpgroup;; turn += kWarpgroups) {
    const int tile = static_cast<int>(blockIdx.x + turn * gridDim.x);
    if (tile >= job.tiles) break;
    const Corner corner = corner_of(job, tile);
    if (result.epilogue.gate) {
      for (int first = 0; first < kPixels; first += kChunk)
        prefetch_gate(result, worker, 0, ViewRows{job.size, corner, first});
    }
    multiply<Transposed>(sums, shared, turn, ceil_div(job.product.patches.channels.value(), kSlice));
    store_results(job, worker, sums, bias, shared.stage(turn), corner);
    if (worker.leads()) barrier_arrive(shared.empty(turn));
    __syncwarp();
  }
}

}  // namespace

bool try_record_halo_window(Recorder& recorder, const PixelProduct& product) {
  const Patches& patches = product.patches;
  const Window& window = patches.window;
  const Dims size = window.output();
  const Dims grid{1, ceil_div(size.h, kHeight), ceil_div(size.w, kWidth)};
  const bool plain_3x3 = window.filter == Dims{1, kSide, kSide} && window.stride == all(1) &&
                         window.dilation == all(1) && window.pad_before.d == 0 && window.pad_after.d == 0 &&
                         !product.result.scattered;
  const bool narrow = patches.channels.value() <= kChunk && product.result.columns <= kChunk;
  const bool fills_tiles = grid.volume() * kPixels <= 2 * Index{size.h} * size.w;  // at least half
  if (!plain_3x3 || !narrow || !fills_tiles) return false;

  const int pictures = patches.batch * size.d;
  const Job job{.source = encode_tiled({patches.source, {window.input.w, window.input.h, pictures}},
                                       {kWidth + kSide - 1, kHeight + kSide - 1, 1}),
                .weights = map_of_weights(product, kChunk),
                .results = encode_tiled({product.result.view, {size.w, size.h, pictures}}, {kWidth, kHeight, 1}),
                .product = product,
                .size = size,
                .tile_numbers = Numbering(grid),
                .tiles = static_cast<int>(pictures * grid.volume())};
  recorder.launch(std::string("hopper_halo_") + pass_name(product),
                  product.transposed ? halo_window<true> : halo_window<false>,
                  {std::min(job.tiles, recorder.card().multiprocessors), kThreads, SharedMemory::kBytes}, job);
  return true;
}

}  // namespace signet::kernels::cuda::hopper
