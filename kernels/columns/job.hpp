// The form in which a ColumnCall's kernels are written. A job is a table of `rows` by `columns`, in which a column is
// a group of lanes, and `job(some_rows, column)` works down a part of one column. What belongs to a channel is thus
// loaded once, and stays in registers. A back end shares out the table, through a Launcher:
//
//   Launcher::Packed                    its fastest Access, and `Packed::suits(view)`, whether that can be used
//   launcher.run(name, job)             runs a job that stores its own results
//   launcher.sum(name, job, finish)     adds up the Sums that a job returns, in an order that no timing changes, and
//                                       hands each channel's totals to `finish(column, lane, totals)`
#pragma once

#include <initializer_list>

#include "kernels/lanes.hpp"

// How the two compilers are asked to keep values in registers. A CPU must leave a loop over lanes whole, in order to
// see a vector in it; a GPU has nothing but scalars, and unrolls a loop over rows to have several loads in flight.
#define SIGNET_PRAGMA(text) _Pragma(#text)
#ifdef __CUDACC__
#define SIGNET_EACH_LANE SIGNET_PRAGMA(unroll)
#define SIGNET_UNROLL SIGNET_PRAGMA(unroll)
#define SIGNET_GPU_UNROLL(count) SIGNET_PRAGMA(unroll count)
#else
#define SIGNET_EACH_LANE SIGNET_PRAGMA(GCC unroll 1)
#define SIGNET_UNROLL SIGNET_PRAGMA(GCC unroll 16)
#define SIGNET_GPU_UNROLL(count)
#endif

namespace signet::kernels::columns {

template <class Formula>
SIGNET_HD auto each_lane(Formula formula) {
  Lanes<decltype(formula(0))> lanes;
  SIGNET_EACH_LANE
  for (int i = 0; i < kLanes; ++i) lanes[i] = formula(i);
  return lanes;
}

struct Rows {
  int first, end, step;
};

template <class T, int kCount>
struct Sums {
  Lanes<T> of[kCount];
};

// The second round of a sum, whose rows are what the parts of the first round came to.
template <class PartSums>
struct Parts {
  int rows, columns;
  PartSums* sums;

  SIGNET_HD PartSums& at(int row, int column) const { return sums[Index{row} * columns + column]; }

  SIGNET_HD PartSums operator()(Rows some, int column) const {
    PartSums total{};
    for (int row = some.first; row < some.end; row += some.step) {
      const auto* part = at(row, column).of;
      for (auto& sum : total.of) {
        sum = each_lane([&](int i) { return sum[i] + (*part)[i]; });
        ++part;
      }
    }
    return total;
  }
};

SIGNET_HD int columns_for(int channels) { return ceil_div(channels, kLanes); }

// A column's part of a vector that has one value for each channel.
SIGNET_HD Lanes<float> load_column(const float* vector, int column, int channels) {
  return load_lanes(vector + column * kLanes, lanes_for(channels - column * kLanes));
}

// The Access that takes any view. A row that is not `present` is not read, and gives zeros.
struct Loose {
  SIGNET_HD static Lanes<float> load(const View& view, Index row, int column, bool present = true) {
    if (!present) return {};
    return load_lanes(view, row * view.channels + column * kLanes, lanes_for(view.channels - column * kLanes));
  }

  SIGNET_HD static void store(const View& view, Index row, int column, const Lanes<float>& lanes) {
    store_lanes(view, row * view.channels + column * kLanes, lanes_for(view.channels - column * kLanes), lanes);
  }
};

// Calls `record` with the fastest Access that suits all of these views.
template <class Launcher, class Record>
void with_access(std::initializer_list<View> views, Record record) {
  for (const View& view : views) {
    if (view && !Launcher::Packed::suits(view)) return record(Loose{});
  }
  record(typename Launcher::Packed{});
}

}  // namespace signet::kernels::columns
