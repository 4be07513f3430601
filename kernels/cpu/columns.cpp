// Runs the jobs of a ColumnCall on all cores, compiled once for each vector instruction set. The table is cut into
// parts of whole rows that stay in the nearest cache while a thread goes down one column after another.

#include "kernels/columns.hpp"

#include <algorithm>
#include <type_traits>

#include "kernels/columns/batch_norm.hpp"
#include "kernels/columns/depthwise.hpp"
#include "kernels/columns/max_pool.hpp"
#include "kernels/columns/space_to_depth.hpp"
#include "kernels/cpu/packed_floats.hpp"
#include "kernels/cpu/recorder.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/columns.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace signet::kernels::cpu::HWY_NAMESPACE {
namespace {

using columns::Parts;
using columns::Rows;

// Flattening compiles the job for this instruction set. It is a copy, so that the compiler knows that no store changes
// it.
template <class Job, class Result>
HWY_NOINLINE HWY_FLATTEN void run_part(const Job& shared, Rows rows, Result* results) {
  const Job job = shared;
  for (int column = 0; column < job.columns; ++column) {
    if constexpr (std::is_void_v<Result>) {
      job(rows, column);
    } else {
      results[column] = job(rows, column);
    }
  }
}

template <class Finish, class T, int kCount, int kWidth>
void finish_lanes(const Finish& finish, int column, const columns::Sums<T, kCount, kWidth>& sums) {
  for (int lane = 0; lane < kWidth; ++lane) {
    T totals[kCount];
    for (int k = 0; k < kCount; ++k) totals[k] = sums.of[k][lane];
    finish(column * kWidth + lane, totals);
  }
}

struct Launcher {
  template <class Use>
  static void with_access(std::initializer_list<View> views, Use use) {
    constexpr int kWidest = HWY_MAX_BYTES / sizeof(float);
    using Wide = PackedFloats<kWidest>;
    using Narrow = PackedFloats<std::min(kWidest, kLanes)>;
    if (std::ranges::all_of(views, Wide::suits)) return use(Wide{});
    if (std::ranges::all_of(views, Narrow::suits)) return use(Narrow{});
    // Loose gains little from wider vectors and takes the longest to compile, so only the baseline has it.
    if constexpr (HWY_TARGET == HWY_STATIC_TARGET) use(columns::Loose{});
  }

  template <class Job>
  void run(const char* name, const Job& job) {
    launch_parts(name, job, std::max(128 / job.columns, 4), [](int /*part*/) -> void* { return nullptr; });
  }

  // The parts depend on the shape alone, and so the bits of the sums do too.
  template <class Job, class Finish>
  void sum(const char* name, const Job& job, const Finish& finish) {
    using Sums = decltype(job({}, 0));
    const int rows_per_part = std::max(1024 / job.columns, 32);
    const int count = ceil_div(job.rows, rows_per_part);
    const Parts<Sums> parts{count, job.columns, recorder.scratch().take<Sums>(Index{count} * job.columns)};
    launch_parts(name, job, rows_per_part, [parts](int part) { return &parts.at(part, 0); });
    recorder.launch("sum_of_parts", [parts, finish] {
      for (int column = 0; column < parts.columns; ++column)
        finish_lanes(finish, column, parts({0, parts.rows, 1}, column));
    });
  }

  template <class Job, class ResultsOf>
  void launch_parts(const char* name, const Job& job, int rows_per_part, ResultsOf results_of) {
    const int parts = ceil_div(job.rows, rows_per_part);
    recorder.launch(name, [=, threads = std::min(recorder.threads(), parts)] {
#pragma omp parallel for num_threads(threads)
      for (int part = 0; part < parts; ++part) {
        const int first = part * rows_per_part;
        run_part(job, {first, std::min(rows_per_part, job.rows - first), 1}, results_of(part));
      }
    });
  }

  Recorder& recorder;
};

}  // namespace

void record_columns(Recorder& recorder, const ColumnCall& call) {
  Launcher launcher{recorder};
  std::visit([&](const auto& each) { columns::launch(launcher, each); }, call);
}

}  // namespace signet::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace signet::kernels::cpu {

HWY_EXPORT(record_columns);

void record(Recorder& recorder, const ColumnCall& call) {
  const std::size_t before = recorder.launches().size();
  HWY_DYNAMIC_DISPATCH(record_columns)(recorder, call);
  if (recorder.launches().size() == before) HWY_STATIC_DISPATCH(record_columns)(recorder, call);
}

}  // namespace signet::kernels::cpu
#endif
