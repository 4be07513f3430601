// The columns of a product are cut into groups, one for each task, and a group into panels as wide as a tile.
#pragma once

#include <algorithm>

#include "kernels/cpu/convolution/tasks.hpp"
#include "kernels/cpu/convolution/vector_kernels.hpp"

namespace signet::kernels::cpu {

// How many rows of sums are stored at a time: few enough to be still in the first-level cache.
inline constexpr int kStoredRows = 4 * kMostTileRows;

// Calls visit(its columns, its pitch) for each panel of one group.
template <class Visit>
void for_each_panel(const VectorKernels& simd, int columns, int group, int groups, Visit visit) {
  const Range vectors = part_of({0, simd.vectors(columns)}, group, groups);
  const int panels = ceil_div(vectors.count, kMostTileVectors);
  for (int panel = 0; panel < panels; ++panel) {
    const Range part = part_of(vectors, panel, panels);
    const int first = part.first * simd.lanes;
    const int pitch = part.count * simd.lanes;
    visit(Range{first, std::min(pitch, columns - first)}, pitch);
  }
}

// The lanes past a panel's last column are multiplied too, and whatever was there might be a slow denormal.
inline void clear_if_ragged(Panel panel) {
  if (panel.columns < panel.pitch) std::fill(panel.data, panel.row(panel.rows), 0);
}

}  // namespace signet::kernels::cpu
