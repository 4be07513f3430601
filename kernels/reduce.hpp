// Sums and maxima over the middle axis of [outer][length][inner].
#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

#include "kernels/lanes.hpp"
#include "kernels/scratch.hpp"

namespace signet::kernels {

enum class Reduction : std::uint8_t { kSum, kMax, kArgmax };

struct Reduce {
  Reduction kind;
  Index outer, length, inner;
  View x, y;
};

// Reduces each run of `run` elements, which leaves [outer][ceil(length / run)][inner].
struct ReduceRuns {
  Reduce whole;
  Index run;

  SIGNET_HD Index runs() const { return ceil_div(whole.length, run); }

  std::string_view name() const { return "reduce"; }
  Index items() const { return whole.outer * runs() * LaneGroup::per_row(whole.inner); }

  SIGNET_HD void operator()(Index item) const {
    const auto& [kind, outer, length, inner, x, y] = whole;
    const LaneGroup group = LaneGroup::numbered(item, inner);
    const Index first = group.row % runs() * run;
    const Index end = first + run < length ? first + run : length;
    const Index start = group.row / runs() * length * inner + group.column;

    Lanes<float> result = load_lanes(x, start + first * inner, group.count);
    Lanes<float> best_at = splat(0.0F);
    for (Index at = first + 1; at < end; ++at) {
      const Lanes<float> next = load_lanes(x, start + at * inner, group.count);
      for (int i = 0; i < kLanes; ++i) {
        best_at[i] = next[i] > result[i] ? static_cast<float>(at) : best_at[i];
        result[i] = kind == Reduction::kSum ? result[i] + next[i] : maximum(result[i], next[i]);
      }
    }
    if (kind == Reduction::kArgmax) result = best_at;
    store_lanes(y, group.row * inner + group.column, group.count, result);
  }
};

// A long reduction is a tree of short runs. That keeps all threads busy and the rounding error small, and as the
// tree depends on the shape alone, so do the bits of the result.
template <class Recorder>
void record(Recorder& recorder, Reduce call) {
  constexpr Index kRun = 64;
  while (call.length > kRun && call.kind != Reduction::kArgmax) {
    ReduceRuns round{call, kRun};
    auto* partial = recorder.scratch().template take<float>(call.outer * round.runs() * call.inner);
    round.whole.y = {partial, DType::kFloat32, 1, 1};
    record(recorder, round);
    call.x = round.whole.y;
    call.length = round.runs();
  }
  record(recorder, ReduceRuns{call, call.length});
}

}  // namespace signet::kernels
