// A convolution's input as a matrix that is never built: a row for each output pixel, and a column for each tap and
// channel. Its element is data[rows[i] + columns[j]], which holds for any stride and dilation once the padding is
// really there. So a thread copies the few lines that it needs, with zeros around them, into a buffer that stays in
// its cache. Where no tap falls on padding, the input is read as it lies.
#pragma once

#include <algorithm>
#include <vector>

#include "kernels/cpu/convolution/tasks.hpp"
#include "kernels/cpu/convolution/vector_kernels.hpp"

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

  // Past the end of the rows and of the columns, valid offsets fill up a tile.
  struct Block {
    const float* data;
    const Index* rows;
  };

  // Valid until this thread's next call.
  Block stage(Range lines, int thread) const;
  // The input under these output pixels. Nothing, unless the two have the same size.
  Lookahead input_under(Index first_pixel, int count, int tiles) const {
    return {input_, first_pixel, std::min(first_pixel + count, same_size_pixels_), tiles};
  }
  bool in_place() const { return in_place_; }
  const Index* columns() const { return columns_.data(); }

 private:
  Index padded_line(int line) const;
  void copy_padded_line(Index line, int depth_tap, float* to) const;

  View input_;
  Window window_;
  Lines lines_;
  bool in_place_;
  Index same_size_pixels_;  // of input and output, or zero
  int padded_height_ = 0, padded_width_ = 0;
  int line_reach_ = 0;  // how many padded lines one output line reads
  Index pixel_pitch_ = 0, line_pitch_ = 0, depth_tap_pitch_ = 0;
  std::vector<Index> columns_;
  std::vector<Index> along_line_;  // the rows of a line that starts at zero
  PerThread<float> buffers_;
  PerThread<Index> rows_;
};

}  // namespace signet::kernels::cpu
