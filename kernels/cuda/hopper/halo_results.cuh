// The results of the halo kernels' forward pass and data gradient. The rows of their product are up to 64 channels,
// and its columns are the pixels of a tile, so the sums are turned on their way out.
#pragma once

#include "kernels/cuda/hopper/epilogue.cuh"
#include "kernels/cuda/hopper/halo.hpp"
#include "kernels/cuda/hopper/moments.cuh"

namespace signet::kernels::cuda::hopper {

inline constexpr int kTileHeight = 28;  // most networks' maps are multiples of it, or a little less
inline constexpr int kTilePixels = kTileWidth * kTileHeight;

using TileSums = float[kTilePixels / 2];

struct HaloJob {
  // `blocks` is the size of the launch.
  HaloJob(Recorder& recorder, const PixelProduct& of_product, const PlaneTiles& of_tiles, int blocks)
      : halo_width(kTileWidth + of_product.patches.window.span().w),
        halo_height(kTileHeight + of_product.patches.window.span().h),
        tiles(of_tiles),
        moments(take_moment_parts(recorder, of_product.measure, blocks * kWarpgroups)),
        product(of_product),
        source(map_of_halos(product.patches, halo_width, halo_height)),
        weights(map_of_weights(product, kChunk)),
        results(tiles.map(product.result.view, product.patches.batch)) {}

  int halo_width, halo_height;
  PlaneTiles tiles;
  MomentParts moments;
  PixelProduct product;
  TensorMap source, weights, results;
};

// One for each warpgroup, for all its tiles.
class HaloResults {
 public:
  __device__ __forceinline__ HaloResults(const HaloJob& job, Worker worker) : job_(job), worker_(worker) {
    const Destination& result = job.product.result;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int channel = worker.first_row() + 8 * i;
      if (result.epilogue.bias != nullptr && channel < result.columns) bias_[i] = result.epilogue.bias[channel];
    }
  }

  __device__ __forceinline__ void prefetch(Pixel corner) const {
    if (!reads_tensors(job_.product.result.epilogue)) return;
    for (int first = 0; first < kTilePixels; first += kChunk) {
      prefetch_for_epilogue(job_.product.result, worker_, 0, Pixels{job_.tiles, corner, first});
    }
  }

  // The results are put together in the stage that held the halo, which TMA may fill again once the leader returns.
  __device__ __forceinline__ void store(const TileSums& sums, std::uint32_t stage, Pixel corner) {
    const Destination& result = job_.product.result;
    sync_warpgroup(worker_.warpgroup);  // all four warps have finished reading the halo
    put_together(sums, stage);
    publish(worker_);
    const bool by_threads = needs_threads_to_store(result);
    if (by_threads) {
      constexpr int kHalf = kTilePixels / 2;
#pragma unroll 1
      for (int first = 0; first < kTilePixels; first += kHalf) {
        store_by_threads<kHalf>(result, worker_, stage + first * kBoxRowBytes, 0, Pixels{job_.tiles, corner, first});
      }
    } else if (worker_.leads()) {
      store_box(job_.results, stage, 0, corner.at.w, corner.at.h, job_.tiles.plane(corner));
      commit_stores();
    }
    __syncwarp();
    if (job_.moments) moments_.add<kTilePixels>(worker_, stage, 0, Pixels{job_.tiles, corner, 0});
    if (by_threads || job_.moments) publish(worker_);  // these reads too must come before TMA's next write
    if (worker_.leads()) wait_for_stores<0>();
  }

  __device__ __forceinline__ void finish() const {
    if (!job_.moments) return;
    moments_.store(worker_, job_.moments, static_cast<int>(blockIdx.x) * kWarpgroups + worker_.warpgroup, 0, kChunk);
  }

 private:
  // Those of a tile from `first` on, which starts a line.
  struct Pixels {
    const PlaneTiles& tiles;
    Pixel corner;
    int first;

    __device__ int h(unsigned pixel) const { return corner.at.h + first / kTileWidth + pixel / kTileWidth; }
    __device__ int w(unsigned pixel) const { return corner.at.w + pixel % kTileWidth; }
    __device__ bool contains(int pixel) const { return h(pixel) < tiles.size().h && w(pixel) < tiles.size().w; }
    __device__ int view_row(int pixel) const {
      return (tiles.plane(corner) * tiles.size().h + h(pixel)) * tiles.size().w + w(pixel);
    }
  };

  __device__ __forceinline__ void put_together(const TileSums& sums, std::uint32_t stage) const {
    const int lane = worker_.lane();
    const std::uint32_t place =
        swizzled((lane / 16 * 8 + lane % 8) * kBoxRowBytes + (2 * worker_.warp() + lane / 8 % 2) * kPieceBytes);
#pragma unroll
    for (int j = 0; j < kTilePixels / 16; ++j) {
      float biased[8];
#pragma unroll
      for (int i = 0; i < 8; ++i) biased[i] = sums[8 * j + i] + bias_[i / 2 % 2];
      store_matrices<true>(stage + 16 * j * kBoxRowBytes + place, activate(biased, job_.product.result.epilogue));
    }
  }

  const HaloJob& job_;
  Worker worker_;
  float bias_[2] = {};
  Moments moments_;
};

}  // namespace signet::kernels::cuda::hopper
