#include "kernels/cpu/convolution/tasks.hpp"

#include <omp.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace signet::kernels::cpu {
namespace {

constexpr int kMostSplits = 32;
constexpr Index kMostFloatsInSplits = Index{1} << 21;

int count_splits(Index weights, int most_splits) {
  const Index splits = std::min<Index>(most_splits, kMostFloatsInSplits / weights);
  return std::bit_floor<unsigned>(std::clamp<Index>(splits, 1, kMostSplits));
}

void add_to(float* total, const float* part, Index count) {
  for (Index i = 0; i < count; ++i) total[i] += part[i];
}

}  // namespace

int parts_for_balance(int tasks, int threads, int limit) {
  return tasks >= 8 * threads ? 1 : std::min(threads / std::gcd(tasks, threads), limit);
}

void launch_tasks(Recorder& recorder, std::string name, int tasks, std::function<void(int task, int thread)> work) {
  recorder.launch(std::move(name), [tasks, threads = recorder.threads(), work = std::move(work)] {
#pragma omp parallel for schedule(guided) num_threads(threads) if (tasks > 1)
    for (int task = 0; task < tasks; ++task) work(task, omp_get_thread_num());
  });
}

GradientSplits::GradientSplits(Scratch& scratch, const ConvWeightGradient& call, int most_splits)
    : dw_(call.dw),
      dbias_(call.dbias),
      weights_(call.shape.weight_rows() * call.shape.in_channels),
      filters_(call.shape.out_channels),
      count_(count_splits(weights_, most_splits)),
      others_(scratch.take<float>((count_ - 1) * (weights_ + filters_))) {}

void GradientSplits::record_sum(Recorder& recorder) const {
  if (count_ == 1) return;
  constexpr Index kChunk = 2048;
  launch_tasks(recorder, "conv_sum_splits", ceil_div(weights_, kChunk), [*this](int task, int /*thread*/) {
    const Index first = task * kChunk;
    for (int split = 1; split < count_; ++split) {
      add_to(dw_ + first, dw(split) + first, std::min(first + kChunk, weights_) - first);
      if (task == 0 && dbias_ != nullptr) add_to(dbias_, dbias(split), filters_);
    }
  });
}

}  // namespace signet::kernels::cpu
