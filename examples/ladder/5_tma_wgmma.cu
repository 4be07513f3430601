// The threads neither load nor wait for loads, and the tensor cores read shared memory themselves.
//
// One instruction of one thread has TMA fetch what a tile sees through a tap: a box of the input, moved by one pixel
// at most. It runs up to three boxes ahead. One wgmma multiplies 64 filters by 256 pixels by 16 channels.

#include "examples/ladder/pipeline.cuh"

namespace signet::kernels::cuda::ladder {
namespace {

using TapPipeline = Pipeline<3, kTileBytes>;

__device__ __forceinline__ void load_taps(const Job& job, const TapPipeline& pipeline) {
  pipeline.load_weights(job);
  for (int tile = blockIdx.x, turn = 0; tile < job.tiles; tile += gridDim.x) {
    const auto [column, row, image] = job.corner(tile);
    for (int tap = 0; tap < kTaps; ++tap, ++turn) {
      pipeline.load(job, turn, {column + tap % kSide - 1, row + tap / kSide - 1, image});
    }
  }
}

__global__ void __launch_bounds__(kThreads, 1) tma_wgmma_kernel(const __grid_constant__ Job job) {
  const TapPipeline pipeline;
  if (pipeline.loads()) load_taps(job, pipeline);
  if (!pipeline.multiplies()) return;

  pipeline.wait_for_weights();
  Sums sums;
  for (int tile = blockIdx.x, turn = 0; tile < job.tiles; tile += gridDim.x) {
    for (int tap = 0; tap < kTaps; ++tap, ++turn) {
      pipeline.multiply(sums, tap, pipeline.wait_for(turn), kTileWidth * kPixelBytes);
      wgmma_wait<1>();  // for the tap before, so that the tensor cores always have work
      if (tap > 0) pipeline.release(turn - 1);
    }
    wgmma_wait<0>();
    pipeline.release(turn - 1);
    pipeline.store(job, sums, job.corner(tile));
  }
  pipeline.finish_stores();
}

}  // namespace

void tma_wgmma(Recorder& recorder, const Layer& layer) {
  const Job job(layer, kTileWidth, kTileHeight);
  recorder.launch("tma_wgmma", tma_wgmma_kernel, TapPipeline::launch_shape(job, recorder.card()), job);
}

}  // namespace signet::kernels::cuda::ladder
