// The form in which a ColumnCall's kernels are written. A job is a table of `rows` by `columns`, in which a column is
// a vector of neighbouring channels, and `job(some_rows, column)` works down a part of one column. What belongs to a
// channel is thus loaded once, and stays in registers. A back end shares out the table, through a Launcher:
//
//   with_access(views, use)     calls `use` with its fastest Access that suits these views: see Loose, below
//   run(name, job)              runs a job that stores its own results
//   sum(name, job, finish)      adds up the Sums that a job returns, in a fixed order, and hands the totals of each
//                               lane to `finish(place, totals)`, where places count the lanes of all columns
#pragma once

#include "kernels/activation.hpp"
#include "kernels/lanes.hpp"
#include "kernels/unroll.hpp"

namespace signet::kernels::columns {

struct Rows {
  int first, count, step;

  SIGNET_HD int operator[](int i) const { return first + i * step; }
};

// kCount sums for each lane of a column.
template <class T, int kCount, int kWidth>
struct alignas(16) Sums {
  T of[kCount][kWidth];
};

template <int kWidth, class Vector, int kCount>
SIGNET_HD Sums<float, kCount, kWidth> as_sums(const Vector (&vectors)[kCount]) {
  Sums<float, kCount, kWidth> sums;
  for (int k = 0; k < kCount; ++k) {
    for (int lane = 0; lane < kWidth; ++lane) sums.of[k][lane] = vectors[k][lane];
  }
  return sums;
}

template <class T, int kCount, int kWidth>
SIGNET_HD void operator+=(Sums<T, kCount, kWidth>& total, const Sums<T, kCount, kWidth>& part) {
  for (int k = 0; k < kCount; ++k) {
    for (int lane = 0; lane < kWidth; ++lane) total.of[k][lane] += part.of[k][lane];
  }
}

// The second round of a sum: a job whose rows are what the parts of the first round came to.
template <class PartSums>
struct Parts {
  int rows, columns;
  PartSums* sums;

  SIGNET_HD PartSums& at(int row, int column) const { return sums[Index{row} * columns + column]; }

  SIGNET_HD PartSums operator()(Rows some, int column) const {
    PartSums total{};
    for (int i = 0; i < some.count; ++i) total += at(some[i], column);
    return total;
  }
};

// A Vector made of scalars, which is all that a GPU has.
struct Floats : Lanes<float> {
  template <class Formula>
  SIGNET_HD static Floats of(Formula formula) {
    Floats result;
    for (int i = 0; i < kLanes; ++i) result[i] = formula(i);
    return result;
  }

  SIGNET_HD Floats operator+(const Floats& b) const {
    return of([&](int i) { return at[i] + b[i]; });
  }
  SIGNET_HD Floats operator-(const Floats& b) const {
    return of([&](int i) { return at[i] - b[i]; });
  }
  SIGNET_HD Floats operator*(const Floats& b) const {
    return of([&](int i) { return at[i] * b[i]; });
  }
};

struct LooseRanking;  // see max_pool.hpp

// An Access says what a job's Vector is, and moves it. This one takes views of any type, pitch and number of channels.
struct Loose {
  using Vector = Floats;
  using Ranking = LooseRanking;
  static constexpr int kWidth = kLanes;
  static constexpr int kStrip = 4;  // for how many pixels a thread has the registers to keep a Vector of sums

  // A row that is not `present` is not read, and gives zeros.
  SIGNET_HD static Vector load(const View& view, Index row, int column, bool present = true) {
    if (!present) return {};
    return {load_lanes(view, row * view.channels + column * kWidth, lanes_for(view.channels - column * kWidth))};
  }

  // From one float for each channel.
  SIGNET_HD static Vector per_channel(const float* values, int channels, int column) {
    return {load_lanes(values + column * kWidth, lanes_for(channels - column * kWidth))};
  }

  SIGNET_HD static void store(const View& view, Index row, int column, const Vector& vector) {
    store_lanes(view, row * view.channels + column * kWidth, lanes_for(view.channels - column * kWidth), vector);
  }

  template <class Formula, class... Vectors>
  SIGNET_HD static Vector each(Formula formula, const Vectors&... vectors) {
    Floats result;
    for (int i = 0; i < kLanes; ++i) result[i] = formula(vectors[i]...);
    return result;
  }
};

// The gradient of an activation's input, from that of its output `y`.
template <class Access, class Vector>
SIGNET_HD Vector gated(const Vector& dy, Activation activation, const Vector& y) {
  return Access::each([&](float gradient, float output) { return activation.gradient(gradient, output); }, dy, y);
}

}  // namespace signet::kernels::columns
