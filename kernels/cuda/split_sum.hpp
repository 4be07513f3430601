// A sum with few results and many terms leaves most of the card idle. So it is split: each part is stored as
// float32, and a second kernel adds the parts in a fixed order, which atomics would not.
#pragma once

#include "kernels/cuda/implicit_gemm.hpp"
#include "kernels/cuda/recorder.hpp"

namespace signet::kernels::cuda {

// Part p takes the steps from p * steps on. None is empty, unless there are no steps at all.
struct Split {
  int parts = 1;
  int steps = 0;
};

// As near to `parts` equal parts as `steps` allows.
inline Split split_into(int parts, int steps) {
  if (parts <= 1 || steps <= 1) return {1, steps};
  const int each = ceil_div(steps, parts);
  return {ceil_div(steps, each), each};
}

// As many parts as fill the card once, if each then has enough steps to repay its trip through memory.
inline Split choose_split(const Card& card, int blocks_per_multiprocessor, Index tiles, int steps, int least_steps) {
  const auto room = static_cast<int>(card.multiprocessors * blocks_per_multiprocessor / tiles);
  return split_into(room < steps / least_steps ? room : steps / least_steps, steps);
}

// One dense float32 matrix for each part, with the rows and columns of the destination, aligned to 16 bytes.
struct Partials {
  float* data = nullptr;  // null where the sum is not split
  int parts = 1;
  Index stride = 0;
  int padding = 0;  // after each row, where they come from take_aligned_partials()

  SIGNET_HD explicit operator bool() const { return data != nullptr; }
  SIGNET_HD float* part(int number) const { return data + number * stride; }
};

// Takes nothing for one part: the kernel should then store to the destination itself.
inline Partials take_partials(Recorder& recorder, int parts, const Destination& result) {
  if (parts == 1) return {};
  const Index stride = round_up(static_cast<Index>(result.rows) * result.columns, 4);
  return {recorder.scratch().take<float>(parts * stride), parts, stride};
}

// For TMA: each row is aligned to 16 bytes, and even a single part gets memory.
inline Partials take_aligned_partials(Recorder& recorder, int parts, const Destination& result) {
  const int pitch = round_up(result.columns, 4);
  const Index stride = static_cast<Index>(result.rows) * pitch;
  return {recorder.scratch().take<float>(parts * stride), parts, stride, pitch - result.columns};
}

// Stores one sum of one part, wherever it belongs.
SIGNET_HD void store_part(const Destination& result, const Partials& partials, int part, int row, int column,
                          float sum) {
  if (partials) {
    partials.part(part)[static_cast<Index>(row) * (result.columns + partials.padding) + column] = sum;
  } else {
    result.store(result.view_row(row), column, sum);
  }
}

// Adds the parts, applies the epilogue and stores. Records nothing if there are no partials.
void record_sum_of_parts(Recorder& recorder, const Partials& partials, const Destination& result);

// sums[channel] is the sum of that channel over all rows: the gradient of a bias.
void record_column_sums(Recorder& recorder, const View& matrix, int rows, int channels, float* sums);

}  // namespace signet::kernels::cuda
