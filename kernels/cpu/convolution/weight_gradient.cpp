// The weight gradient as a product of matrices: sums[k][filter] = patches[pixel][k] * dy[pixel][filter], added up a
// block of pixels at a time, and at the end transposed into dw.

#include <algorithm>

#include "kernels/convolution.hpp"
#include "kernels/cpu/convolution/panels.hpp"
#include "kernels/cpu/convolution/patches.hpp"
#include "kernels/cpu/convolution/pooled_gradients.hpp"
#include "kernels/cpu/convolution/winograd.hpp"

namespace signet::kernels::cpu {
namespace {

// A panel of dy with this many pixels stays in the first-level cache.
constexpr int kBlockPixels = 128;
// The sums of a task stay in the second.
constexpr int kTaskFilterVectors = 12;
constexpr int kTaskColumns = 640;

// A task is a split of the pixels, a group of filters and a group of the patches' columns.
class WeightGradientTasks {
 public:
  WeightGradientTasks(Scratch& scratch, int threads, const ConvWeightGradient& call)
      : call_(call),
        lines_(call.shape.window, call.shape.batch),
        block_lines_(std::min(ceil_div(kBlockPixels, lines_.pixels), lines_.count)),
        splits_(scratch, call, lines_.count / block_lines_ / 8),
        patches_(scratch, threads, call.x, call.shape.window, lines_, block_lines_),
        columns_(call.shape.window.taps() * call.shape.in_channels),
        filter_groups_(ceil_div(simd_.vectors(call.shape.out_channels), kTaskFilterVectors)),
        column_groups_(ceil_div(columns_, kTaskColumns)) {
    column_groups_ *= parts_for_balance(count(), threads, simd_.vectors(columns_) / column_groups_);
    const Index pixels = static_cast<Index>(block_lines_) * lines_.pixels;
    for (Index pixel = 0; pixel < pixels; ++pixel) dy_rows_.push_back(call.dy.offset(pixel, 0));
    dy_ = {scratch, threads, pixels * kMostTileVectors * simd_.lanes};
    sums_ = {scratch, threads, kTaskFilterVectors * simd_.lanes * kTaskColumns};
  }

  int count() const { return splits_.count() * filter_groups_ * column_groups_; }
  const GradientSplits& splits() const { return splits_; }

  void operator()(int task, int thread) const {
    const int split = task / column_groups_ / filter_groups_;
    const Range filters =
        part_in_vectors(simd_, {0, call_.shape.out_channels}, task / column_groups_ % filter_groups_, filter_groups_);
    const Range columns = part_in_vectors(simd_, {0, columns_}, task % column_groups_, column_groups_);
    const Panels panels(simd_, filters);
    const auto sums_of = [&](const Panels::Span& panel) {
      float* place = sums_[thread] + (panel.first - filters.first) * round_up(columns.count, kMostTileRows);
      return Panel{place, columns.count, panel.count, panel.pitch};
    };
    float* dbias = columns.first == 0 ? splits_.dbias(split) : nullptr;
    if (dbias != nullptr) std::fill_n(dbias + filters.first, filters.count, 0);

    const Range own_lines = part_of({0, lines_.count}, split, splits_.count());
    const int blocks = ceil_div(own_lines.count, block_lines_);
    for (int b = 0; b < blocks; ++b) {
      const Range lines = part_of(own_lines, b, blocks);
      const Patches::Block block = patches_.stage(lines, thread);
      Lookaheads ahead{};
      if (filter_groups_ * column_groups_ == 1) ahead = look_ahead(lines.end(), panels.count());
      for (const Panels::Span& panel : panels) {
        const Panel dy{dy_[thread], lines.count * lines_.pixels, panel.count, panel.pitch};
        simd_.pack_rows(call_.dy.as<float>() + call_.dy.offset(lines.first * lines_.pixels, panel.first),
                        dy_rows_.data(), dy);
        if (dbias != nullptr) simd_.sum_columns(dy, dbias + panel.first);
        simd_.multiply({block.data, patches_.columns() + columns.first, block.rows}, dy, sums_of(panel), b > 0, ahead);
      }
    }
    for (const Panels::Span& panel : panels) {
      float* dw = splits_.dw(split) + static_cast<Index>(panel.first) * columns_ + columns.first;
      simd_.transpose(sums_of(panel).data, panel.pitch, {dw, panel.count, columns.count, columns_});
    }
  }

 private:
  // At the next block. Only where a task reads all of x and dy does it have little enough arithmetic to wait for them.
  Lookaheads look_ahead(int line, int panels) const {
    const Index first = line * lines_.pixels;
    const int pixels = std::min(block_lines_, lines_.count - line) * lines_.pixels;
    const int tiles = panels * ceil_div(columns_, simd_.tile_rows);
    return {patches_.input_under(first, pixels, tiles), Lookahead(call_.dy, first, first + pixels, tiles)};
  }

  const VectorKernels& simd_ = vector_kernels();
  ConvWeightGradient call_;
  Lines lines_;
  int block_lines_;
  GradientSplits splits_;
  Patches patches_;
  int columns_, filter_groups_, column_groups_;
  std::vector<Index> dy_rows_;
  PerThread<float> dy_, sums_;
};

}  // namespace

void record_products(Recorder& recorder, const ConvWeightGradient& call) {
  const WeightGradientTasks tasks(recorder.scratch(), recorder.threads(), call);
  launch_tasks(recorder, "conv_weight_gradient", tasks.count(), tasks);
  tasks.splits().record_sum(recorder);
}

void record(Recorder& recorder, const ConvWeightGradient& call) {
  if (call.winners != nullptr) return record_pooled(recorder, call);
  if (suits_winograd(call.shape)) return record_winograd(recorder, call);
  record_products(recorder, call);
}

}  // namespace signet::kernels::cpu
