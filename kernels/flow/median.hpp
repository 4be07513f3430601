// The median filter, as a fixed network of comparisons. Once the loops are unrolled, the compiler drops every
// comparison that cannot reach a result.
#pragma once

#include "kernels/flow/schedule.hpp"

namespace signet::kernels::flow {

template <class Math, int N>
SIGNET_HD void sort(float (&values)[N]) {
  SIGNET_UNROLL_ALL
  for (int sorted = 1; sorted < N; ++sorted) {
    SIGNET_UNROLL_ALL
    for (int i = sorted; i > 0; --i) {
      const float lesser = Math::min(values[i - 1], values[i]);
      values[i] = Math::max(values[i - 1], values[i]);
      values[i - 1] = lesser;
    }
  }
}

// The median of a square of 3 or 5 sorted rows. With its columns sorted too, only three candidates are left: the
// middle of the anti-diagonal, the greatest of the diagonal before it and the least of the diagonal after it.
template <class Math, int Side>
SIGNET_HD float median_of_sorted(const float (*rows)[Side]) {
  static_assert(Side == 3 || Side == 5);
  float diagonal[Side];
  float candidates[3] = {};
  SIGNET_UNROLL_ALL
  for (int x = 0; x < Side; ++x) {
    float column[Side];
    SIGNET_UNROLL_ALL
    for (int y = 0; y < Side; ++y) column[y] = rows[y][x];
    sort<Math>(column);
    const int y = Side - 1 - x;
    diagonal[x] = column[y];
    if (y > 0) candidates[0] = x == 0 ? column[y - 1] : Math::max(candidates[0], column[y - 1]);
    if (x > 0) candidates[2] = x == 1 ? column[y + 1] : Math::min(candidates[2], column[y + 1]);
  }
  sort<Math>(diagonal);
  candidates[1] = diagonal[Side / 2];
  sort<Math>(candidates);
  return candidates[1];
}

// Filters a run of kRowMultiple pixels, one below the other, which share their sorted rows.
// `read(x, y)` counts from the top left corner of the first pixel's square.
template <class Math, int Side, class Read, class Write>
SIGNET_HD void filter_run(const Read& read, const Write& write) {
  float rows[kRowMultiple + Side - 1][Side];
  SIGNET_UNROLL_ALL
  for (int y = 0; y < kRowMultiple + Side - 1; ++y) {
    SIGNET_UNROLL_ALL
    for (int x = 0; x < Side; ++x) rows[y][x] = read(x, y);
    sort<Math>(rows[y]);
  }
  SIGNET_UNROLL_ALL
  for (int y = 0; y < kRowMultiple; ++y) write(y, median_of_sorted<Math, Side>(rows + y));
}

}  // namespace signet::kernels::flow
