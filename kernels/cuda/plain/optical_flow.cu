// Optical flow's graph, and all of its kernels but the pass.

#include <algorithm>

#include "kernels/cuda/plain/flow_launch.cuh"
#include "kernels/flow/median.hpp"

namespace signet::kernels::cuda {
namespace {

using namespace flow;

constexpr int kThreads = 256;
constexpr int kBlocksPerMultiprocessor = 3;

// A thread takes a run of kRowMultiple pixels, one below the other. The grid is one wave of blocks, so that a launch
// with nothing left to do ends at once.
class Runs {
 public:
  Runs(const Level& level, int pictures)
      : width_(level.width),
        runs_(level.width * ceil_div(level.height, kRowMultiple)),
        tasks_per_picture_(ceil_div(runs_, kThreads)),
        tasks_(pictures * tasks_per_picture_.value()) {}

  LaunchShape shape(const Card& card) const {
    return {std::min(tasks_, card.multiprocessors * kBlocksPerMultiprocessor), kThreads};
  }

  // Calls work(picture, x, y) with the first pixel of each of this thread's runs.
  template <class Work>
  __device__ __forceinline__ void for_each(const Work& work) const {
    for (auto task = static_cast<int>(blockIdx.x); task < tasks_; task += static_cast<int>(gridDim.x)) {
      int picture = task;
      int run = tasks_per_picture_.split(picture) * kThreads + static_cast<int>(threadIdx.x);
      if (run >= runs_) continue;
      const int x = width_.split(run);
      work(picture, x, run * kRowMultiple);
    }
  }

 private:
  Divisor width_;
  int runs_;
  Divisor tasks_per_picture_;
  int tasks_;
};

template <class Job>
struct OverRuns {
  Job job;
  Runs runs;
};

__global__ void __launch_bounds__(kThreads) make_level(const __grid_constant__ OverRuns<MakeLevel> make) {
  make.runs.for_each([&](int frame, int x, int first) {
    for (int y = first; y < min(first + kRowMultiple, make.job.level.height); ++y) make.job(frame, x, y);
  });
}

template <int Side>
__device__ __forceinline__ void filter(const PairStep& job, int x, int y) {
  const Level& level = job.step.level;
#pragma unroll 1
  for (int component = 0; component < 2; ++component) {
    const float* from = job.work.flow(job.sides.flow, component);
    float* to = job.work.flow(1 - job.sides.flow, component);
    filter_run<FlowMath, Side>(
        [&](int dx, int dy) {
          return from[level.at(within(x + dx - Side / 2, level.width), within(y + dy - Side / 2, level.height))];
        },
        [&](int dy, float median) { to[level.at(x, y + dy)] = median; });
  }
}

template <Action Kind>
__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor)
    run_step(const __grid_constant__ OverRuns<FlowLaunch> over) {
  const FlowLaunch& launch = over.job;
  launch.pass_progress_on();
  over.runs.for_each([&](int turn, int x, int first) {
    const int pair = launch.pair_at(turn);
    if (launch.skips(pair)) return;
    const PairStep job{launch.call, launch.step, pair, launch.workspaces[pair], launch.sides(pair)};
    if constexpr (Kind == Action::kMedian) {
      return job.call.settings.median == 3 ? filter<3>(job, x, first) : filter<5>(job, x, first);
    } else {
#pragma unroll 1
      for (int y = first; y < min(first + kRowMultiple, job.step.level.height); ++y) {
        if constexpr (Kind == Action::kEnter) job.enter(x, y);
        if constexpr (Kind == Action::kWarp) job.linearize(x, y, job.sample<FlowMath>(job.locate<FlowMath>(x, y)));
        if constexpr (Kind == Action::kFinish) job.finish(x, y);
      }
    }
  });
}

void record_step(Recorder& recorder, const FlowLaunch& launch) {
  const OverRuns<FlowLaunch> over{launch, Runs(launch.step.level, launch.call.pairs)};
  const LaunchShape shape = over.runs.shape(recorder.card());
  switch (launch.step.action) {
    case Action::kEnter:
      return recorder.launch("flow_enter", run_step<Action::kEnter>, shape, over);
    case Action::kWarp:
      return recorder.launch("flow_warp", run_step<Action::kWarp>, shape, over);
    case Action::kMedian:
      return recorder.launch("flow_median", run_step<Action::kMedian>, shape, over);
    case Action::kIterate:
      return record_flow_pass(recorder, launch);
    case Action::kFinish:
      return recorder.launch("flow_finish", run_step<Action::kFinish>, shape, over);
  }
}

}  // namespace

void record(Recorder& recorder, const OpticalFlow& call) {
  const std::vector<Level> pyramid = take_pyramid(recorder.scratch(), call);
  Level finer;
  for (const Level& level : pyramid) {
    const OverRuns<MakeLevel> make{{call, level, finer}, Runs(level, call.pairs + 1)};
    recorder.launch("flow_pyramid", make_level, make.runs.shape(recorder.card()), make);
    finer = level;
  }

  const Workspace workspaces(recorder.scratch(), pyramid.front(), call.pairs);
  FlowProgress* progress[3];
  for (FlowProgress*& each : progress) each = recorder.scratch().take<FlowProgress>(call.pairs);
  const FlowProgress* before = nullptr;
  bool backward = false;
  for (const flow::Step& step : schedule(pyramid, call.settings)) {
    record_step(recorder, {call, step, workspaces, before, progress[0], progress[1], backward});
    before = progress[0];
    backward = !backward;
    std::rotate(progress, progress + 1, progress + 3);
  }
}

}  // namespace signet::kernels::cuda
