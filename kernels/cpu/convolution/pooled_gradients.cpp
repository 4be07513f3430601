#include "kernels/cpu/convolution/pooled_gradients.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "kernels/cpu/convolution/tasks.hpp"
#include "kernels/cpu/convolution/vector_kernels.hpp"

#define HWY_TARGET_INCLUDE "kernels/cpu/convolution/pooled_gradients.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/convolution/lanes_inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace signet::kernels::cpu::HWY_NAMESPACE {
namespace {

// Both passes work on one vector of input channels at a time, and keep a vector for each tap in registers.
constexpr int kTaps = 9;
constexpr int kFilterFloats = kTaps * kLanes;

// The 2x2 pixels of a pooled line reach four lines of the padded input.
constexpr int kReachedLines = 4;

Dims pooled_size(const ConvShape& shape) { return fused_pool_window(shape.window.output()).output(); }

// For each pixel, sums dy * w over the filters that it won, and adds that 3x3 patch to dx. The four padded lines
// being added to stay in cache, and each pooled line finishes the upper two. A task is a band of one picture.
class DataGradientTasks {
 public:
  DataGradientTasks(Scratch& scratch, int threads, const ConvDataGradient& call)
      : call_(call),
        window_(call.shape.window),
        pooled_(pooled_size(call.shape)),
        pictures_(call.shape.batch * window_.input.d),
        vectors_(ceil_div(call.shape.in_channels, kLanes)),
        line_pairs_(ceil_div(window_.pad_before.h + window_.input.h, 2)),
        bands_(parts_for_balance(pictures_ * vectors_, threads, line_pairs_)),
        line_floats_(static_cast<Index>(window_.output().w + 2) * kLanes),
        weights_(scratch, threads, call.shape.weight_rows() * kLanes),
        lines_(scratch, threads, kReachedLines * line_floats_),
        pixels_(scratch, threads, window_.input.w) {}

  int count() const { return pictures_ * vectors_ * bands_; }

  void operator()(int task, int thread) const {
    const int picture = task / bands_ / vectors_;
    const int channel = task / bands_ % vectors_ * kLanes;
    const int channels = std::min(kLanes, call_.shape.in_channels - channel);
    for (Index row = 0; row < call_.shape.weight_rows(); ++row) {
      const float* w = call_.w.as<float>() + call_.w.offset(row, channel);
      hn::Store(load_first(kFloats, w, channels), kFloats, weights_[thread] + row * kLanes);
    }
    float* lines[kReachedLines];
    for (int i = 0; i < kReachedLines; ++i) lines[i] = lines_[thread] + i * line_floats_;
    std::fill_n(lines[0], kReachedLines * line_floats_, 0);

    // The pooled line above the band reaches into it.
    const Range band = part_of({0, line_pairs_}, task % bands_, bands_);
    for (int pair = std::max(band.first - 1, 0); pair < band.end(); ++pair) {
      if (pair < pooled_.h) {
        spread_line((static_cast<Index>(picture) * pooled_.h + pair) * pooled_.w, weights_[thread], lines);
      }
      for (int i = 0; i < 2; ++i) {
        const int h = 2 * pair + i - window_.pad_before.h;
        if (pair >= band.first && h >= 0 && h < window_.input.h) {
          Index* pixels = pixels_[thread];
          std::iota(pixels, pixels + window_.input.w,
                    (static_cast<Index>(picture) * window_.input.h + h) * window_.input.w);
          const Panel sums{lines[i] + window_.pad_before.w * kLanes, window_.input.w, channels, kLanes};
          simd_.store_pixels(sums, {call_.epilogue, call_.dx, pixels, channel});
        }
        std::fill_n(lines[i], line_floats_, 0);
        std::swap(lines[i], lines[i + 2]);
      }
    }
  }

 private:
  void spread_line(Index first_pixel, const float* weights, float* const* lines) const {
    constexpr hn::ScalableTag<std::uint8_t> kBytes;
    constexpr int kFilters = hn::MaxLanes(kBytes);
    const int filters = call_.shape.out_channels;
    for (int first = 0; first < filters; first += kFilters) {
      const int count = std::min(kFilters, filters - first);
      for (int w = 0; w < pooled_.w; ++w) {
        const auto winners = load_first(kBytes, call_.winners + (first_pixel + w) * filters + first, count);
        const float* dy = call_.dy.as<float>() + call_.dy.offset(first_pixel + w, first);
        for (int tap = 0; tap < 4; ++tap) {
          const auto wins = hn::And(hn::Eq(winners, hn::Set(kBytes, tap)), hn::FirstN(kBytes, count));
          std::uint64_t won = 0;
          hn::StoreMaskBits(kBytes, wins, reinterpret_cast<std::uint8_t*>(&won));
          add_patch(won, dy, weights + static_cast<Index>(first) * kFilterFloats, lines + tap / 2,
                    (2 * w + tap % 2) * kLanes);
        }
      }
    }
  }

  // `won` has a bit for each filter.
  static HWY_INLINE void add_patch(std::uint64_t won, const float* dy, const float* weights, float* const* lines,
                                   Index offset) {
    Vector patch[kTaps];
    for (Vector& sum : patch) sum = hn::Zero(kFloats);
    for (; won != 0; won &= won - 1) {
      const Index filter = hwy::Num0BitsBelowLS1Bit_Nonzero64(won);
      const Vector gradient = hn::Set(kFloats, dy[filter]);
      const float* taps = weights + filter * kFilterFloats;
      for (int t = 0; t < kTaps; ++t) patch[t] = hn::MulAdd(gradient, hn::Load(kFloats, taps + t * kLanes), patch[t]);
    }
    for (int h = 0; h < 3; ++h) {
      float* to = lines[h] + offset;
      for (int w = 0; w < 3; ++w, to += kLanes) {
        hn::Store(hn::Add(hn::Load(kFloats, to), patch[3 * h + w]), kFloats, to);
      }
    }
  }

  const VectorKernels& simd_ = vector_kernels();
  ConvDataGradient call_;
  Window window_;
  Dims pooled_;
  int pictures_, vectors_, line_pairs_, bands_;
  Index line_floats_;
  PerThread<float> weights_, lines_;
  PerThread<Index> pixels_;
};

// For each filter, sums dy * the 3x3 patch of x around the pixel that won. A line of the patch is three vectors, or
// only one where the channels are so few that three pixels fit in it. A task is a split of the pooled lines and a
// vector of channels.
template <int kLineVectors>
class WeightGradientTasks {
 public:
  WeightGradientTasks(Scratch& scratch, int threads, const ConvWeightGradient& call)
      : call_(call),
        window_(call.shape.window),
        pooled_(pooled_size(call.shape)),
        lines_(call.shape.batch * pooled_.d * pooled_.h),
        vectors_(ceil_div(call.shape.in_channels, kLanes)),
        pixel_floats_(kLineVectors == 1 ? call.shape.in_channels : kLanes),
        splits_(scratch, call, lines_ / 8),
        sums_(scratch, threads, static_cast<Index>(call.shape.out_channels) * kPatchFloats) {}

  int count() const { return splits_.count() * vectors_; }
  const GradientSplits& splits() const { return splits_; }

  void operator()(int task, int thread) const {
    const int split = task / vectors_;
    const int first_channel = task % vectors_ * kLanes;
    const Range channels{first_channel, std::min(kLanes, call_.shape.in_channels - first_channel)};
    const int filters = call_.shape.out_channels;
    float* sums = sums_[thread];
    std::fill_n(sums, static_cast<Index>(filters) * kPatchFloats, 0);
    float* dbias = channels.first == 0 ? splits_.dbias(split) : nullptr;
    if (dbias != nullptr) std::fill_n(dbias, filters, 0);

    Segment segment{};
    const int segments = ceil_div(pooled_.w, kSegmentPixels);
    const Range lines = part_of({0, lines_}, split, splits_.count());
    for (int line = lines.first; line < lines.end(); ++line) {
      // The task of a wide layer needs too little of each pixel to fetch them whole.
      Lookaheads ahead = vectors_ <= 2 ? look_ahead(line + 1, segments * filters) : Lookaheads{};
      for (int s = 0; s < segments; ++s) {
        const Range pixels = part_of({0, pooled_.w}, s, segments);
        load_x(line, pixels, channels, segment);
        for (int first = 0; first < filters; first += kLanes) {
          const Range block{first, std::min(kLanes, filters - first)};
          load_dy({line * pooled_.w + pixels.first, pixels.count}, block, segment);
          if (dbias != nullptr) {
            simd_.sum_columns({segment.gradients[0], pixels.count, block.count, kLanes}, dbias + first);
          }
          for (int i = 0; i < block.count; ++i) {
            for (Lookahead& stream : ahead) stream.fetch_share();
            add_patches(segment, pixels.count, i, sums + static_cast<Index>(first + i) * kPatchFloats);
          }
        }
      }
    }
    for (Index row = 0; row < call_.shape.weight_rows(); ++row) {
      const float* sum = sums + row / 3 * kLineVectors * kLanes + row % 3 * pixel_floats_;
      std::copy_n(sum, channels.count, splits_.dw(split) + row * call_.shape.in_channels + channels.first);
    }
  }

 private:
  static constexpr int kPatchVectors = 3 * kLineVectors;
  static constexpr int kPatchFloats = kPatchVectors * kLanes;
  static constexpr int kSegmentPixels = 56;
  static constexpr int kLineFloats = (2 * kSegmentPixels + 3) * kLanes;

  // Part of a pooled line, small enough for the first-level cache.
  struct alignas(kAlignment) Segment {
    float x[kReachedLines * kLineFloats];
    float gradients[kSegmentPixels][kLanes];       // for one vector of filters; zero where there is no winner
    std::int32_t patches[kSegmentPixels][kLanes];  // where the winner's patch starts in x
  };

  // At the two lines of x, and the one of dy, that a pooled line is the first to read.
  Lookaheads look_ahead(int line, int steps) const {
    if (line == lines_) return {};
    const int h = line % pooled_.h * 2 + 2 - window_.pad_before.h;
    const Index picture = line / pooled_.h * window_.input.h;
    const auto start_of = [&](int i) { return (picture + std::clamp(h + i, 0, window_.input.h)) * window_.input.w; };
    return {Lookahead(call_.x, start_of(0), start_of(2), steps),
            Lookahead(call_.dy, line * pooled_.w, (line + 1) * pooled_.w, steps)};
  }

  void load_x(int line, Range pixels, Range channels, Segment& segment) const {
    const View x = call_.x;
    const int pixel_floats = pixel_floats_;
    const int left = 2 * pixels.first - window_.pad_before.w;
    const int width = 2 * pixels.count + 2;
    for (int i = 0; i < kReachedLines; ++i) {
      const int h = line % pooled_.h * 2 + i - window_.pad_before.h;
      const int first = std::clamp(-left, 0, width);
      const int end = h >= 0 && h < window_.input.h ? std::clamp(window_.input.w - left, first, width) : first;
      const Index start = (static_cast<Index>(line / pooled_.h) * window_.input.h + h) * window_.input.w + left;
      float* to = segment.x + i * kLineFloats;
      std::fill_n(to, first * pixel_floats, 0);
      if (x.pitch == pixel_floats && first < end) {
        std::copy_n(x.as<float>() + x.offset(start + first, 0), (end - first - 1) * pixel_floats + channels.count,
                    to + first * pixel_floats);
      } else {
        for (int w = first; w < end; ++w) {
          const float* from = x.as<float>() + x.offset(start + w, channels.first);
          hn::StoreU(load_first(kFloats, from, channels.count), kFloats, to + w * pixel_floats);
        }
      }
      std::fill_n(to + end * pixel_floats, (width - end) * pixel_floats, 0);
    }
  }

  void load_dy(Range pixels, Range filters, Segment& segment) const {
    const hn::RebindToSigned<Floats> integers;
    const hn::Rebind<std::uint8_t, Floats> bytes;
    const View dy = call_.dy;
    const std::uint8_t* winners = call_.winners + filters.first;
    const auto right = hn::Set(integers, pixel_floats_);
    const auto down = hn::Set(integers, kLineFloats);
    auto corner = hn::Zero(integers);
    for (Index i = 0; i < pixels.count; ++i) {
      const Index pixel = pixels.first + i;
      const auto winner = hn::PromoteTo(integers, load_first(bytes, winners + pixel * dy.channels, filters.count));
      const auto none = hn::RebindMask(kFloats, hn::Eq(winner, hn::Set(integers, kNoWinner)));
      const Vector gradient = load_first(kFloats, dy.as<float>() + dy.offset(pixel, filters.first), filters.count);
      hn::Store(hn::IfThenZeroElse(none, gradient), kFloats, segment.gradients[i]);
      const auto step = hn::Add(hn::IfThenElseZero(hn::TestBit(winner, hn::Set(integers, 1)), right),
                                hn::IfThenElseZero(hn::TestBit(winner, hn::Set(integers, 2)), down));
      hn::Store(hn::Add(corner, step), integers, segment.patches[i]);
      corner = hn::Add(corner, hn::Add(right, right));
    }
  }

  static HWY_INLINE void add_patches(const Segment& segment, int pixels, int filter, float* sums) {
    Vector patch[kPatchVectors];
    for (int v = 0; v < kPatchVectors; ++v) patch[v] = hn::Load(kFloats, sums + v * kLanes);
    for (int i = 0; i < pixels; ++i) {
      const Vector gradient = hn::Set(kFloats, segment.gradients[i][filter]);
      const float* x = segment.x + segment.patches[i][filter];
      for (int v = 0; v < kPatchVectors; ++v) {
        const float* from = x + v / kLineVectors * kLineFloats + v % kLineVectors * kLanes;
        patch[v] = hn::MulAdd(gradient, hn::LoadU(kFloats, from), patch[v]);
      }
    }
    for (int v = 0; v < kPatchVectors; ++v) hn::Store(patch[v], kFloats, sums + v * kLanes);
  }

  const VectorKernels& simd_ = vector_kernels();
  ConvWeightGradient call_;
  Window window_;
  Dims pooled_;
  int lines_, vectors_, pixel_floats_;
  GradientSplits splits_;
  PerThread<float> sums_;
};

template <int kLineVectors>
void record_weight_tasks(Recorder& recorder, const ConvWeightGradient& call) {
  const WeightGradientTasks<kLineVectors> tasks(recorder.scratch(), recorder.threads(), call);
  launch_tasks(recorder, "conv_weight_gradient_pooled", tasks.count(), tasks);
  tasks.splits().record_sum(recorder);
}

}  // namespace

void record_data_gradient(Recorder& recorder, const ConvDataGradient& call) {
  const DataGradientTasks tasks(recorder.scratch(), recorder.threads(), call);
  launch_tasks(recorder, "conv_data_gradient_pooled", tasks.count(), tasks);
}

void record_weight_gradient(Recorder& recorder, const ConvWeightGradient& call) {
  (3 * call.shape.in_channels <= kLanes ? record_weight_tasks<1> : record_weight_tasks<3>)(recorder, call);
}

}  // namespace signet::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace signet::kernels::cpu {

HWY_EXPORT(record_data_gradient);
HWY_EXPORT(record_weight_gradient);

void record_pooled(Recorder& recorder, const ConvDataGradient& call) {
  HWY_DYNAMIC_DISPATCH(record_data_gradient)(recorder, call);
}

void record_pooled(Recorder& recorder, const ConvWeightGradient& call) {
  HWY_DYNAMIC_DISPATCH(record_weight_gradient)(recorder, call);
}

bool fuses_pooling(ConvPass pass, const ConvShape& shape) {
  const Window& window = shape.window;
  if (window.output().h < 2 || window.output().w < 2) return false;
  if (pass == ConvPass::kForward) return true;
  return window.filter == Dims{1, 3, 3} && window.stride == all(1) && window.dilation == all(1) &&
         window.output().d == window.input.d;
}

}  // namespace signet::kernels::cpu
#endif
