// The forward pass as a product of matrices: result[pixel][channel] = patches[pixel][k] * weights[k][channel].
// The data gradient is the same product over dy, once for each stride class, with the weights read the other way.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "kernels/cpu/convolution/panels.hpp"
#include "kernels/cpu/convolution/patches.hpp"
#include "kernels/stride_classes.hpp"

namespace signet::kernels::cpu {

struct Product {
  int depth() const { return std::ssize(weight_rows); }

  // The row of `result` that takes this output of the window.
  Index result_pixel(int sample, Dims output) const {
    return sample * result_size.volume() + result_size.number(geometry.pixel(output));
  }

  // Weights change at every training step, so each task packs those that it needs, just before it uses them.
  void pack_weights(const VectorKernels& simd, int first_row, int first_channel, Panel panel) const {
    const float* first = w + first_channel * weight_pitch;
    const Index* rows = weight_rows.data() + first_row;
    if (weight_pitch == 1) return simd.pack_rows(first, rows, panel);
    if (panel.columns < panel.pitch) std::fill(panel.data, panel.row(panel.rows), 0);  // no slow denormals
    for (int k = 0, run = 0; k < panel.rows; k += run) {
      run = 1;
      while (k + run < panel.rows && rows[k + run] == rows[k] + run) ++run;
      simd.transpose(first + rows[k], weight_pitch, {panel.row(k), run, panel.columns, panel.pitch});
    }
  }

  int batch;
  View input;
  StrideClass geometry;  // the window over the input, and where its outputs go in the result
  Dims result_size;
  View result;
  Epilogue epilogue;
  // weights[k][channel] is w[weight_rows[k] + channel * weight_pitch].
  const float* w;
  std::vector<Index> weight_rows;
  Index weight_pitch;
  std::optional<ConvForward> pooling;
};

// A task is a block of lines and a group of the result's channels. It packs each weight once for all its pixels, so it
// wants many; but what it makes of them should stay in cache.
class ProductShares {
 public:
  ProductShares(const Lines& lines, int block_pixels, int channels, int threads)
      : lines_(lines.count),
        channels_(channels),
        blocks_(ceil_div(lines_, std::max(block_pixels / lines.pixels, 1))),
        groups_(blocks_ < threads ? parts_for_balance(blocks_, threads, simd_.vectors(channels)) : 1) {
    blocks_ = std::min(ceil_div(round_up(blocks_ * groups_, threads), groups_), lines_);
  }

  int count() const { return blocks_ * groups_; }
  int most_lines() const { return ceil_div(lines_, blocks_); }
  Range lines(int task) const { return part_of({0, lines_}, task / groups_, blocks_); }
  Range channels(int task) const { return part_in_vectors(simd_, {0, channels_}, task % groups_, groups_); }

 private:
  const VectorKernels& simd_ = vector_kernels();
  int lines_, channels_;
  int blocks_, groups_;
};

}  // namespace signet::kernels::cpu
