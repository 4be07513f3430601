// The 4x4 pixels that a cell sees, and the 3x3 taps of a filter, are each turned into 16 terms (Lavin and Gray, 2016):
//
//   y = A' [(G w G') * (B' x B)] A
//
// So a layer is 16 products of matrices, one for each term, in which a row is a cell. Unlike in winograd.cpp, a thread
// makes and uses the terms of a few lines at a time, and a cell is just the window of a fused pooling.

#include "kernels/cpu/convolution/winograd_cells.hpp"

#include <array>

#define HWY_TARGET_INCLUDE "kernels/cpu/convolution/winograd_cells.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/convolution/tile_inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace signet::kernels::cpu::HWY_NAMESPACE {
namespace {

constexpr Dims kCell{1, 2, 2};
constexpr int kCellPixels = 4;
constexpr int kTaps = 9;
constexpr int kTerms = 16;
constexpr int kChunk = kTileRows;  // how many cells are multiplied at a time
constexpr int kSlab = 64;          // and how many of the input's channels
constexpr int kMostPitch = kMostTileVectors * kLanes;

// Along one axis: B' x.
HWY_INLINE void transform(const Vector (&x)[4], Vector (&terms)[4]) {
  terms[0] = hn::Sub(x[0], x[2]);
  terms[1] = hn::Add(x[1], x[2]);
  terms[2] = hn::Sub(x[2], x[1]);
  terms[3] = hn::Sub(x[1], x[3]);
}

// G w.
HWY_INLINE void transform(const Vector (&w)[3], Vector (&terms)[4]) {
  const Vector half = hn::Set(kFloats, 0.5F);
  const Vector ends = hn::Mul(half, hn::Add(w[0], w[2]));
  terms[0] = w[0];
  terms[1] = hn::MulAdd(half, w[1], ends);
  terms[2] = hn::NegMulAdd(half, w[1], ends);
  terms[3] = w[2];
}

// A' times the terms.
HWY_INLINE void transform(const Vector (&terms)[4], Vector (&y)[2]) {
  y[0] = hn::Add(hn::Add(terms[0], terms[1]), terms[2]);
  y[1] = hn::Sub(hn::Sub(terms[1], terms[2]), terms[3]);
}

// Along both axes, from a square whose vectors lie `down` and `across` apart to one whose vectors lie `step` apart.
template <int kIn, int kOut>
HWY_INLINE void transform_square(const float* from, Index down, Index across, int count, float* to, Index step) {
  Vector halfway[kIn][kOut];
#pragma GCC unroll 4
  for (int h = 0; h < kIn; ++h) {
    Vector line[kIn];
    for (int w = 0; w < kIn; ++w) line[w] = load_first(kFloats, from + h * down + w * across, count);
    transform(line, halfway[h]);
  }
#pragma GCC unroll 4
  for (int w = 0; w < kOut; ++w) {
    Vector column[kIn];
    Vector done[kOut];
    for (int h = 0; h < kIn; ++h) column[h] = halfway[h][w];
    transform(column, done);
    for (int h = 0; h < kOut; ++h) hn::Store(done[h], kFloats, to + (h * kOut + w) * step);
  }
}

// The matrices of the 16 terms lie one after another. The extra line keeps them out of each other's sets of the cache.
constexpr Index term_step(Index floats) { return round_up(floats, kCacheLineFloats) + kCacheLineFloats; }

class CellTasks {
 public:
  CellTasks(Scratch& scratch, int threads, Product product)
      : product_(std::move(product)),
        lines_(in_whole_cells(product_), product_.batch, kCell),
        shares_(lines_, block_cells() * kCellPixels, product_.result.channels, threads),
        patches_(scratch, threads, product_.input, in_whole_cells(product_), lines_, shares_.most_lines()),
        most_chunks_(ceil_div(shares_.most_lines() * lines_.cells.w, kChunk)),
        taps_(scratch, threads, kTaps * kLanes * kMostPitch),
        filter_terms_(scratch, threads, kTerms * filter_step_),
        cell_terms_(scratch, threads, slabs_ * most_chunks_ * kTerms * cell_step_),
        sums_(scratch, threads, (slabs_ > 1 ? most_chunks_ : 1) * kTerms * kSumStep) {}

  int count() const { return shares_.count(); }

  void operator()(int task, int thread) const {
    const Range lines = shares_.lines(task);
    const Patches::Block block = patches_.stage(lines, thread);
    const int cells = lines.count * lines_.cells.w;
    const int chunks = ceil_div(cells, kChunk);
    const Range channels = shares_.channels(task);
    const int panels = ceil_div(simd_.vectors(channels.count), kMostTileVectors);
    const auto panel_numbered = [&](int number) { return part_in_vectors(simd_, channels, number, panels); };

    for (int turn = 0; turn < panels * slabs_; ++turn) {
      const Range panel = panel_numbered(turn / slabs_);
      const int slab = turn % slabs_;
      const Panel filters = transform_filters(slab_numbered(slab), panel, thread);
      Lookahead ahead;
      if (const int next = turn + 1; next < panels * slabs_) {
        ahead = weights_of(slab_numbered(next % slabs_), panel_numbered(next / slabs_), chunks * kTerms);
      }
      for (int chunk = 0; chunk < chunks; ++chunk) {
        const Range some{chunk * kChunk, std::min(kChunk, cells - chunk * kChunk)};
        float* terms = cell_terms_[thread] + (slab * chunks + chunk) * kTerms * cell_step_;
        if (turn < slabs_) transform_cells(block, some, slab_numbered(slab), terms);
        // Sums that no later slab adds to can all use the same few cache lines.
        float* sums = sums_[thread] + (slabs_ > 1 ? chunk : 0) * kTerms * kSumStep;
        constexpr std::array kByWidth{&CellTasks::multiply<1>, &CellTasks::multiply<2>, &CellTasks::multiply<3>};
        (this->*kByWidth[filters.pitch / kLanes - 1])(terms, filters, sums, slab > 0, ahead);
        if (slab + 1 == slabs_) store(sums, Index{lines.first} * lines_.cells.w + some.first, some.count, panel);
      }
    }
  }

 private:
  static constexpr Index kSumStep = term_step(kChunk * kMostPitch);

  // Pooling drops an odd last row or column. Otherwise one more is computed, and not stored.
  static Window in_whole_cells(const Product& product) {
    Window window = product.geometry.window;
    if (!product.pooling) window.pad_after = window.pad_after + window.output() % kCell;
    return window;
  }

  // Enough to repay transforming the filters in each task, but with many channels only as many as have 4 MiB of terms.
  int block_cells() const { return std::clamp((1 << 20) / kTerms / product_.input.channels, 64, 200); }

  Range slab_numbered(int slab) const {
    return {slab * kSlab, std::min(kSlab, product_.input.channels - slab * kSlab)};
  }

  // In either pass, the stored weights have a row for each tap of each filter. A stride class has only some.
  Lookahead weights_of(Range slab, Range panel, int shares) const {
    if (product_.geometry.pixel_step != all(1)) return {};
    const bool forwards = product_.weight_pitch != 1;
    const Range filters = forwards ? panel : slab;
    const Range channels = forwards ? slab : panel;
    const Index pitch = std::abs(product_.weight_rows[product_.input.channels] - product_.weight_rows[0]);
    const View rows{const_cast<float*>(product_.w) + channels.first, DType::kFloat32, channels.count, pitch};
    return {rows, filters.first * kTaps, filters.end() * kTaps, shares};
  }

  // Returns the first term's matrix.
  Panel transform_filters(Range slab, Range panel, int thread) const {
    const Panel terms{filter_terms_[thread], slab.count, panel.count, round_up(panel.count, kLanes)};
    const int tap_step = kLanes * terms.pitch;
    for (int first = 0; first < slab.count; first += kLanes) {
      const int rows = std::min(kLanes, slab.count - first);
      for (int tap = 0; tap < kTaps; ++tap) {
        product_.pack_weights(simd_, tap * product_.input.channels + slab.first + first, panel.first,
                              {taps_[thread] + tap * tap_step, rows, terms.columns, terms.pitch});
      }
      for (int at = 0; at < rows * terms.pitch; at += kLanes) {
        transform_square<3, 4>(taps_[thread] + at, 3 * tap_step, tap_step, kLanes, terms.row(first) + at, filter_step_);
      }
    }
    return terms;
  }

  // A term's matrix lies one vector of channels after another, as it is read. The last cell fills up a chunk.
  void transform_cells(Patches::Block block, Range cells, Range slab, float* terms) const {
    const Index across = patches_.columns()[product_.input.channels];
    const Index down = patches_.columns()[3 * product_.input.channels];
    for (int cell = 0; cell < kChunk; ++cell) {
      const int number = cells.first + std::min(cell, cells.count - 1);
      const float* corner = block.data + block.rows[number * kCellPixels] + slab.first;
      float* to = terms + cell * kLanes;
      int k = 0;
      for (; k + kLanes <= slab.count; k += kLanes) {
        transform_square<4, 4>(corner + k, down, across, kLanes, to + k * kChunk, cell_step_);
      }
      if (k < slab.count) transform_square<4, 4>(corner + k, down, across, slab.count - k, to + k * kChunk, cell_step_);
    }
  }

  template <int kVectors>
  void multiply(const float* cells, const Panel& filters, float* sums, bool accumulate, Lookahead& ahead) const {
    const int depth = filters.rows;
    for (int term = 0; term < kTerms; ++term) {
      ahead.fetch_share();
      float* stored = sums + term * kSumStep;
      Tile<kVectors> tile(accumulate ? stored : nullptr);
      const float* b = filters.data + term * filter_step_;
      for (int first = 0; first < depth; first += kLanes) {
        const float* rows[kChunk];
        for (int i = 0; i < kChunk; ++i) rows[i] = cells + term * cell_step_ + first * kChunk + i * kLanes;
        const int count = std::min(kLanes, depth - first);
#pragma GCC unroll 1
        for (int k = 0; k < count; ++k, b += tile.kPitch) tile.add_outer_product(rows, k, b);
      }
      tile.store(stored);
    }
  }

  void store(const float* sums, Index first_cell, int cells, Range panel) const {
    HWY_ALIGN float outputs[kChunk * kCellPixels * kMostPitch];
    const Panel all{outputs, cells * kCellPixels, panel.count, round_up(panel.count, kLanes)};
    for (int cell = 0; cell < cells; ++cell) {
      for (int column = 0; column < all.pitch; column += kLanes) {
        transform_square<4, 2>(sums + cell * all.pitch + column, 4 * kSumStep, kSumStep, kLanes,
                               all.row(cell * kCellPixels) + column, all.pitch);
      }
    }
    if (product_.pooling) return simd_.store_pooled(all, *product_.pooling, first_cell, panel.first);

    std::array<Index, kChunk * kCellPixels> pixels;
    int kept = 0;
    for (int cell = 0; cell < cells; ++cell) {
      const auto line = static_cast<int>((first_cell + cell) / lines_.cells.w);
      const auto along = static_cast<int>((first_cell + cell) % lines_.cells.w);
      const Dims corner = lines_.first_pixel(line) + Dims{0, 0, along * kCell.w};
      const int sample = lines_.sample(line);
      for (int i = 0; i < kCellPixels; ++i) {
        const Dims at = corner + kCell.position(i);
        if (!output_size_.contains(at)) continue;
        if (const int row = cell * kCellPixels + i; row != kept) std::copy_n(all.row(row), all.pitch, all.row(kept));
        pixels[kept++] = product_.result_pixel(sample, at);
      }
    }
    simd_.store_pixels({outputs, kept, all.columns, all.pitch},
                       {product_.epilogue, product_.result, pixels.data(), panel.first});
  }

  const VectorKernels& simd_ = vector_kernels();
  Product product_;
  Dims output_size_ = product_.geometry.window.output();
  Lines lines_;
  ProductShares shares_;
  Patches patches_;
  int slabs_ = ceil_div(product_.input.channels, kSlab);
  int most_chunks_;
  Index filter_step_ = term_step(slab_numbered(0).count * kMostPitch);
  Index cell_step_ = term_step(kChunk * round_up(slab_numbered(0).count, kLanes));
  PerThread<float> taps_, filter_terms_, cell_terms_, sums_;
};

}  // namespace

void launch_cells(Recorder& recorder, Scratch& scratch, const std::string& name, const Product& product) {
  const CellTasks tasks(scratch, recorder.threads(), product);
  launch_tasks(recorder, name + "_in_cells", tasks.count(), tasks);
}

}  // namespace signet::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace signet::kernels::cpu {

HWY_EXPORT(launch_cells);

bool suits_cells(const ConvShape& shape) {
  const Window& window = shape.window;
  if (window.filter != Dims{1, 3, 3} || window.stride != all(1) || window.dilation != all(1)) return false;
  if (std::min(shape.in_channels, shape.out_channels) < 16) return false;
  // The direct method multiplies 9 times for each pixel, and two of those go on the transforms of pixels and sums.
  // That of a filter takes as long as four more cells.
  const Dims size = window.output();
  const Index cells = Index{shape.batch} * size.d * ceil_div(size.h, 2) * ceil_div(size.w, 2);
  return 16 * (round_up(cells, kMostTileRows) + 4) < 7 * shape.output_pixels();
}

void record_cells(Recorder& recorder, Scratch& scratch, const std::string& name, const Product& product) {
  HWY_DYNAMIC_DISPATCH(launch_cells)(recorder, scratch, name, product);
}

}  // namespace signet::kernels::cpu
#endif
