// The nine boxes of the last rung are nearly the same pixels, so load them once.
//
// A box is now the tile with a halo of one pixel around it, and a tap is only another start address in that box. This
// works because the swizzle depends on the address alone, so wgmma may start at any pixel.

#include "examples/ladder/pipeline.cuh"

namespace signet::kernels::cuda::ladder {
namespace {

constexpr int kBoxWidth = kTileWidth + kSide - 1;
constexpr int kBoxHeight = kTileHeight + kSide - 1;
constexpr int kRowBytes = kBoxWidth * kPixelBytes;

using HaloPipeline = Pipeline<2, kBoxHeight * kRowBytes>;

__device__ __forceinline__ void load_halos(const Job& job, const HaloPipeline& pipeline) {
  pipeline.load_weights(job);
  for (int tile = blockIdx.x, turn = 0; tile < job.tiles; tile += gridDim.x, ++turn) {
    const auto [column, row, image] = job.corner(tile);
    pipeline.load(job, turn, {column - 1, row - 1, image});
  }
}

__global__ void __launch_bounds__(kThreads, 1) halo_reuse_kernel(const __grid_constant__ Job job) {
  const HaloPipeline pipeline;
  if (pipeline.loads()) load_halos(job, pipeline);
  if (!pipeline.multiplies()) return;

  pipeline.wait_for_weights();
  Sums sums;
  for (int tile = blockIdx.x, turn = 0; tile < job.tiles; tile += gridDim.x, ++turn) {
    const std::uint32_t box = pipeline.wait_for(turn);
#pragma unroll
    for (int tap = 0; tap < kTaps; ++tap) {
      pipeline.multiply(sums, tap, box + tap / kSide * kRowBytes + tap % kSide * kPixelBytes, kRowBytes);
    }
    wgmma_wait<0>();
    pipeline.release(turn);
    pipeline.store(job, sums, job.corner(tile));
  }
  pipeline.finish_stores();
}

}  // namespace

void halo_reuse(Recorder& recorder, const Layer& layer) {
  const Job job(layer, kBoxWidth, kBoxHeight);
  recorder.launch("halo_reuse", halo_reuse_kernel, HaloPipeline::launch_shape(job, recorder.card()), job);
}

}  // namespace signet::kernels::cuda::ladder
