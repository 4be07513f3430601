// How the convolutions share work and memory among threads.
#pragma once

#include <functional>
#include <string>

#include "kernels/convolution.hpp"
#include "kernels/cpu/recorder.hpp"

namespace signet::kernels::cpu {

struct Range {
  int first = 0, count = 0;

  int end() const { return first + count; }
};

// One of `parts` nearly equal parts.
inline Range part_of(Range whole, int part, int parts) {
  const auto boundary = [&](Index index) { return static_cast<int>(whole.count * index / parts); };
  return {whole.first + boundary(part), boundary(part + 1) - boundary(part)};
}

// Into how many parts, at most `limit`, to cut each of a few tasks so that no thread is left idle. The cut depends on
// the number of threads, so it must never pass through a sum.
int parts_for_balance(int tasks, int threads, int limit);

// A buffer for each thread, in scratch memory.
template <class T>
class PerThread {
 public:
  PerThread() = default;
  PerThread(Scratch& scratch, int threads, Index count)
      : stride_(round_up(count, kAlignment / sizeof(T))), base_(scratch.take<T>(threads * stride_)) {}

  T* operator[](int thread) const { return base_ + thread * stride_; }

 private:
  Index stride_ = 0;
  T* base_ = nullptr;
};

// Any thread may take any task.
void launch_tasks(Recorder& recorder, std::string name, int tasks, std::function<void(int task, int thread)> work);

// A weight gradient sums over all pixels. To spread that over threads, the pixels are cut into splits, whose number
// depends on the shape alone, and the splits' own gradients are then added up in order.
class GradientSplits {
 public:
  GradientSplits(Scratch& scratch, const ConvWeightGradient& call, int most_splits);

  int count() const { return count_; }
  float* dw(int split) const { return split == 0 ? dw_ : others_ + (split - 1) * (weights_ + filters_); }
  // Null if the call does not want it.
  float* dbias(int split) const { return split == 0 || dbias_ == nullptr ? dbias_ : dw(split) + weights_; }

  void record_sum(Recorder& recorder) const;

 private:
  float* dw_;
  float* dbias_;
  Index weights_;
  int filters_;
  int count_;
  float* others_;
};

}  // namespace signet::kernels::cpu
