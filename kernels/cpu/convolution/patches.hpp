// A convolution's input as a matrix that is never built: a row for each output pixel, and a column for each tap and
// channel. Its element is data[rows[i] + columns[j]], which holds for any stride and dilation once the padding is
// really there. So a thread copies the few lines that it needs, with zeros around them, into a buffer that stays in
// its cache. Where no tap falls on padding, the input is read as it lies.
#pragma once

#include <vector>

#include "kernels/cpu/convolution/tasks.hpp"

namespace signet::kernels::cpu {

// Output pixels in lines, numbered through height, depth and batch. With a `cell` of 2x2, a line is two pixels high
// and lists its pixels cell by cell, as pooling wants them.
struct Lines {
  Lines(const Window& window, int batch, Dims of_cell = all(1))
      : cell(of_cell),
        cells(window.output() / cell),
        count(batch * cells.d * cells.h),
        pixels(cells.w * cell.volume()) {}

  int sample(int line) const { return line / cells.h / cells.d; }
  Dims first_pixel(int line) const { return Dims{line / cells.h % cells.d, line % cells.h, 0} * cell; }

  Dims cell;
  Dims cells;  // in one sample
  int count;
  int pixels;  // in one line
};

class Patches {
 public:
  Patches(Scratch& scratch, int threads, const View& input, const Window& window, const Lines& lines, int most_lines);

  struct Block {
    const float* data;
    const Index* rows;  // past its last pixel, valid offsets fill up a tile
  };

  // Valid until this thread's next call.
  Block stage(Range lines, int thread) const;
  const std::vector<Index>& columns() const { return columns_; }

 private:
  Index padded_line(int line) const;
  void copy_padded_line(Index line, int depth_tap, float* to) const;

  View input_;
  Window window_;
  Lines lines_;
  bool in_place_;
  int padded_height_ = 0, padded_width_ = 0;
  int line_reach_ = 0;  // how many padded lines one output line reads
  Index pixel_pitch_ = 0, line_pitch_ = 0, depth_tap_pitch_ = 0;
  std::vector<Index> columns_;
  std::vector<Index> along_line_;  // the rows of a line that starts at zero
  PerThread<float> buffers_;
  PerThread<Index> rows_;
};

// How many of the `most` offsets, from the first on, are consecutive.
inline int run_length(const Index* offsets, int most) {
  int length = 1;
  while (length < most && offsets[length] == offsets[0] + length) ++length;
  return length;
}

}  // namespace signet::kernels::cpu
