// The weight gradient as a product of matrices: dw[filter][k] = dy[pixel][filter] * patches[pixel][k], summed over a
// block of pixels at a time.

#include <algorithm>

#include "kernels/convolution.hpp"
#include "kernels/cpu/convolution/panels.hpp"
#include "kernels/cpu/convolution/patches.hpp"
#include "kernels/cpu/convolution/pooled_gradients.hpp"

namespace signet::kernels::cpu {
namespace {

// A block of dy, of these pixels and filters, stays in the second-level cache while the panels pass over it.
constexpr int kBlockPixels = 256;
constexpr int kBlockFilters = 256;

// A task is a split of the pixels, a block of filters and a group of columns.
class WeightGradientTasks {
 public:
  WeightGradientTasks(Scratch& scratch, int threads, const ConvWeightGradient& call)
      : call_(call),
        lines_(call.shape.window, call.shape.batch),
        block_lines_(std::min(ceil_div(kBlockPixels, lines_.pixels), lines_.count)),
        splits_(scratch, call, lines_.count / block_lines_ / 2),
        patches_(scratch, threads, call.x, call.shape.window, lines_, block_lines_),
        columns_(std::ssize(patches_.columns())),
        filter_blocks_(ceil_div(call.shape.out_channels, kBlockFilters)),
        groups_(parts_for_balance(splits_.count() * filter_blocks_, threads, simd_.vectors(columns_))) {
    const Index pixels = static_cast<Index>(block_lines_) * lines_.pixels;
    // A block of dy is packed as [vector of filters][pixel][lane], so that a tile reads it in order.
    for (int filter = 0; filter < kBlockFilters; ++filter) {
      packed_filters_.push_back(filter / simd_.lanes * pixels * simd_.lanes + filter % simd_.lanes);
    }
    for (Index pixel = 0; pixel < pixels; ++pixel) {
      packed_pixels_.push_back(pixel * simd_.lanes);
      dy_pixels_.push_back(call.dy.offset(pixel, 0));
    }
    dy_ = {scratch, threads, pixels * kBlockFilters};
    panel_ = {scratch, threads, pixels * kMostTileVectors * simd_.lanes};
    sums_ = {scratch, threads, kStoredRows * kMostTileVectors * simd_.lanes};
  }

  int count() const { return splits_.count() * filter_blocks_ * groups_; }
  const GradientSplits& splits() const { return splits_; }

  void operator()(int task, int thread) const {
    const int group = task % groups_;
    const int first_filter = task / groups_ % filter_blocks_ * kBlockFilters;
    const Range filters{first_filter, std::min(kBlockFilters, call_.shape.out_channels - first_filter)};
    const int split = task / groups_ / filter_blocks_;
    const Range own_lines = part_of({0, lines_.count}, split, splits_.count());
    float* dbias = group == 0 ? splits_.dbias(split) : nullptr;
    if (dbias != nullptr) std::fill_n(dbias + filters.first, filters.count, 0);

    const int blocks = ceil_div(own_lines.count, block_lines_);
    for (int b = 0; b < blocks; ++b) {
      const Range lines = part_of(own_lines, b, blocks);
      const Range pixels{lines.first * lines_.pixels, lines.count * lines_.pixels};
      const Patches::Block block = patches_.stage(lines, thread);
      pack_dy(pixels, filters, dy_[thread], dbias);
      for_each_panel(simd_, columns_, group, groups_, [&](Range columns, int pitch) {
        const Panel panel{panel_[thread], pixels.count, columns.count, pitch};
        pack_patches(block, columns.first, panel);
        for (int first = 0; first < filters.count; first += kStoredRows) {
          const Panel sums{sums_[thread], std::min(kStoredRows, filters.count - first), columns.count, pitch};
          simd_.multiply({dy_[thread], &packed_filters_[first], packed_pixels_.data()}, panel, sums, false);
          float* dw = splits_.dw(split) + static_cast<Index>(filters.first + first) * columns_ + columns.first;
          simd_.store_rows(sums, dw, columns_, b > 0);
        }
      });
    }
  }

 private:
  void pack_dy(Range pixels, Range filters, float* packed, float* dbias) const {
    const float* dy = call_.dy.as<float>() + call_.dy.offset(pixels.first, filters.first);
    for (int first = 0; first < filters.count; first += simd_.lanes) {
      const Panel strip{packed + packed_filters_[first], pixels.count, std::min(simd_.lanes, filters.count - first),
                        simd_.lanes};
      clear_if_ragged(strip);
      simd_.pack_rows(dy + first, dy_pixels_.data(), strip);
      if (dbias != nullptr) simd_.sum_columns(strip, dbias + filters.first + first);
    }
  }

  void pack_patches(Patches::Block block, int first_column, Panel panel) const {
    const Index* columns = &patches_.columns()[first_column];
    clear_if_ragged(panel);
    for (int j = 0, run = 0; j < panel.columns; j += run) {
      run = run_length(columns + j, panel.columns - j);
      simd_.pack_rows(block.data + columns[j], block.rows, {panel.data + j, panel.rows, run, panel.pitch});
    }
  }

  const VectorKernels& simd_ = vector_kernels();
  ConvWeightGradient call_;
  Lines lines_;
  int block_lines_;
  GradientSplits splits_;
  Patches patches_;
  int columns_, filter_blocks_, groups_;
  std::vector<Index> packed_filters_, packed_pixels_, dy_pixels_;
  PerThread<float> dy_, panel_, sums_;
};

}  // namespace

void record(Recorder& recorder, const ConvWeightGradient& call) {
  if (call.winners != nullptr) return record_pooled(recorder, call);
  const WeightGradientTasks tasks(recorder.scratch(), recorder.threads(), call);
  launch_tasks(recorder, "conv_weight_gradient", tasks.count(), tasks);
  tasks.splits().record_sum(recorder);
}

}  // namespace signet::kernels::cpu
