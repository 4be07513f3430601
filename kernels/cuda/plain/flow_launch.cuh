// What the kernels of optical flow share. Each step of the schedule is one launch for all pairs, and the graph holds
// every step that a pair could need. A launch passes over the pairs that have settled, so the host is never asked.
#pragma once

#include "kernels/cuda/kernel.cuh"
#include "kernels/cuda/ptx/approximate.cuh"
#include "kernels/divisor.hpp"
#include "kernels/flow/sampling.hpp"

namespace signet::kernels::cuda {

struct FlowMath {
  __device__ static float min(float a, float b) { return fminf(a, b); }
  __device__ static float max(float a, float b) { return fmaxf(a, b); }
  __device__ static float sqrt(float x) { return approximate_sqrt(x); }
  __device__ static float reciprocal(float x) { return approximate_reciprocal(x); }

  __device__ static flow::Texel multiply_add(float weight, flow::Texel texel, flow::Texel sum) {
#pragma unroll
    for (int i = 0; i < 4; ++i) sum.at[i] += weight * texel.at[i];
    return sum;
  }
};

// Where a pair stands between two launches.
struct FlowProgress {
  static constexpr unsigned long long kThreshold = 1ULL << 32;

  // The squared moves of the last pass, on a scale that puts the settling threshold at kThreshold. Integers add up
  // to the same sum in any order.
  unsigned long long moves;
  flow::Sides sides;
};

struct FlowLaunch {
  OpticalFlow call;
  flow::Step step;
  flow::Workspace workspaces;
  // Three arrays take turns, with an entry for each pair: a launch reads one, fills the next and clears the third.
  const FlowProgress* before;  // null in the first launch
  FlowProgress* after;
  FlowProgress* spare;
  bool backward;  // launches alternate, so that each begins with the pairs that are still in the L2 cache

  __device__ int pair_at(int turn) const { return backward ? call.pairs - 1 - turn : turn; }

  __device__ bool skips(int pair) const {
    return step.is_skipped_once_settled() && call.settings.epsilon > 0 && before[pair].moves < FlowProgress::kThreshold;
  }

  __device__ flow::Sides sides(int pair) const { return before != nullptr ? before[pair].sides : flow::Sides{}; }

  // Every kernel calls this once. A pass adds its own moves to the cleared entry.
  __device__ void pass_progress_on() const {
    const auto threads = static_cast<int>(gridDim.x * blockDim.x);
#pragma unroll 1
    for (auto pair = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); pair < call.pairs; pair += threads) {
      const bool skipped = skips(pair);
      after[pair].sides = skipped ? sides(pair) : step.sides_after(sides(pair));
      if (!skipped && step.action != flow::Action::kIterate) after[pair].moves = FlowProgress::kThreshold;
      spare[pair].moves = 0;
    }
  }
};

void record_flow_pass(Recorder& recorder, const FlowLaunch& launch);

}  // namespace signet::kernels::cuda
