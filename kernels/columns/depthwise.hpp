// A row of these jobs is a strip of neighbouring outputs, which share their weights and most of their inputs.
#pragma once

#include <initializer_list>
#include <type_traits>

#include "kernels/columns/job.hpp"
#include "kernels/depthwise.hpp"
#include "kernels/divisor.hpp"
#include "kernels/stride_classes.hpp"

namespace signet::kernels::columns {

// Cuts the outputs of a window into strips, and its filter into runs of `kRunTaps` taps that lie side by side.
// Runs of one tap suit any window. Longer ones are the lines of a square filter, with a stride of `kStride` and no
// dilation across.
template <class Memory, int kRunTaps, int kStride>
struct Strips {
  using Access = Memory;
  using Vector = typename Access::Vector;
  static constexpr int kStrip = Access::kStrip;
  static constexpr int kTaps = kRunTaps;

  Window window;
  int batch;
  Dims output = window.output();
  Dims per_image{output.d, output.h, ceil_div(output.w, kStrip)};
  Numbering numbering{per_image};

  int count() const { return static_cast<int>(batch * per_image.volume()); }

  // As constants, where they are known.
  SIGNET_HD Dims filter() const { return kTaps == 1 ? window.filter : Dims{1, kTaps, kTaps}; }

  SIGNET_HD Pixel first_output(int strip) const {
    Pixel first = numbering.locate(strip);
    first.at.w *= kStrip;
    return first;
  }

  // Calls `visit(output, tap, pixel)` for each output of a strip and each tap of a run, loading no pixel twice.
  template <class Visit>
  SIGNET_HD void for_each_product(const View& x, Pixel first, Dims run, int column, Visit visit) const {
    const Dims corner = window.source(first.at, run);
    if (!window.input.contains({corner.d, corner.h, 0})) return;
    const Index start = first.image * window.input.volume() + window.input.number(corner);
    constexpr int kPixels = (kStrip - 1) * kStride + kTaps;
    SIGNET_UNROLL_ALL
    for (int j = 0; j < kPixels; ++j) {
      const int across = kTaps == 1 ? j * window.stride.w : j;
      const bool inside = static_cast<unsigned>(corner.w + across) < static_cast<unsigned>(window.input.w);
      const Vector pixel = Access::load(x, start + across, column, inside);
      SIGNET_UNROLL_ALL
      for (int tap = 0; tap < kTaps; ++tap) {
        const int reader = (j - tap) / kStride;
        if (reader >= 0 && reader < kStrip && reader * kStride + tap == j) visit(reader, tap, pixel);
      }
    }
  }
};

// Calls `record` with the Strips that share the most.
template <class Launcher, class Record>
void with_strips(std::initializer_list<View> views, const Window& window, int batch, Record record) {
  Launcher::with_access(views, [&]<class Access>(Access) {
    if constexpr (!std::is_same_v<Access, Loose>) {
      const bool three_by_three = window.filter == Dims{1, 3, 3} && window.dilation.w == 1;
      if (three_by_three && window.stride.w == 1) return record(Strips<Access, 3, 1>{window, batch});
      if (three_by_three && window.stride.w == 2) return record(Strips<Access, 3, 2>{window, batch});
    }
    record(Strips<Access, 1, 1>{window, batch});
  });
}

// The forward pass, or one stride class of the data gradient.
struct Slide {
  View input, w, result;
  Epilogue epilogue;
  StrideClass geometry;
  Dims filter, result_size;
};

template <class Cut>
struct SlideStrips : Slide {
  using Access = typename Cut::Access;
  using Vector = typename Access::Vector;

  Cut strips;
  int rows = strips.count();
  int columns = ceil_div(result.channels, Access::kWidth);

  SIGNET_HD void operator()(Rows some, int column) const {
    const Vector bias =
        epilogue.bias != nullptr ? Access::per_channel(epilogue.bias, result.channels, column) : Vector{};
    const Dims taps = strips.filter();
    for (int i = 0; i < some.count; ++i) {
      const Pixel first = strips.first_output(some[i]);
      Vector sums[Access::kStrip];
      SIGNET_UNROLL_ALL
      for (Vector& sum : sums) sum = bias;
      for (int d = 0; d < taps.d; ++d) {
        for (int h = 0; h < taps.h; ++h) {
          for (int across = 0; across < taps.w; across += Cut::kTaps) add_run(sums, first, {d, h, across}, column);
        }
      }
      store(sums, first, column);
    }
  }

  SIGNET_HD void add_run(Vector (&sums)[Access::kStrip], Pixel first, Dims run, int column) const {
    Vector weights[Cut::kTaps];
    SIGNET_UNROLL_ALL
    for (int tap = 0; tap < Cut::kTaps; ++tap) {
      weights[tap] = Access::load(w, filter.number(geometry.weight_tap(run + Dims{0, 0, tap})), column);
    }
    strips.for_each_product(input, first, run, column, [&](int output, int tap, const Vector& pixel) {
      sums[output] = sums[output] + pixel * weights[tap];
    });
  }

  SIGNET_HD void store(const Vector (&sums)[Access::kStrip], Pixel first, int column) const {
    const Index start = first.image * result_size.volume() + result_size.number(geometry.pixel(first.at));
    SIGNET_UNROLL_ALL
    for (int output = 0; output < Access::kStrip; ++output) {
      if (first.at.w + output >= strips.output.w) continue;
      const Index pixel = start + output * geometry.pixel_step.w;
      Vector y = Access::each(epilogue.activation, sums[output]);
      if (epilogue.gate) y = gated<Access>(y, epilogue.gate_activation, Access::load(epilogue.gate, pixel, column));
      Access::store(result, pixel, column, y);
    }
  }
};

// The weight gradient has a set of columns for each run of taps.
template <class Cut>
struct TapSums {
  using Access = typename Cut::Access;
  using Vector = typename Access::Vector;

  DepthwiseWeightGradient call;
  Cut strips;
  int per_run = ceil_div(call.x.channels, Access::kWidth);
  int rows = strips.count();
  int columns = strips.window.taps() / Cut::kTaps * per_run;

  SIGNET_HD auto operator()(Rows some, int column_of_run) const {
    const int column = column_of_run % per_run;
    const Dims run = strips.window.filter.position(column_of_run / per_run * Cut::kTaps);
    Vector sums[Cut::kTaps] = {};
    for (int i = 0; i < some.count; ++i) {
      const Pixel first = strips.first_output(some[i]);
      const Index start = first.image * strips.output.volume() + strips.output.number(first.at);
      Vector dy[Access::kStrip];
      SIGNET_UNROLL_ALL
      for (int output = 0; output < Access::kStrip; ++output) {
        dy[output] = Access::load(call.dy, start + output, column, first.at.w + output < strips.output.w);
      }
      strips.for_each_product(call.x, first, run, column, [&](int output, int tap, const Vector& pixel) {
        sums[tap] = sums[tap] + pixel * dy[output];
      });
    }
    return as_sums<Access::kWidth>(sums);
  }
};

struct StoreTapSums {
  float* dw;
  int channels;
  int places_per_run;

  template <int kTaps>
  SIGNET_HD void operator()(int place, const float (&totals)[kTaps]) const {
    const int channel = place % places_per_run;
    const Index first_tap = place / places_per_run * kTaps;
    if (channel >= channels) return;
    for (int tap = 0; tap < kTaps; ++tap) dw[(first_tap + tap) * channels + channel] = totals[tap];
  }
};

template <class Launcher>
void launch_slide(Launcher& launcher, const char* name, int batch, const Slide& slide) {
  with_strips<Launcher>({slide.input, slide.w, slide.result, slide.epilogue.gate}, slide.geometry.window, batch,
                        [&]<class Cut>(const Cut& strips) { launcher.run(name, SlideStrips<Cut>{slide, strips}); });
}

template <class Launcher>
void launch(Launcher& launcher, const DepthwiseForward& call) {
  const Window& window = call.shape.window;
  // A stride class counts its taps backwards, so a negative step counts them forwards.
  const StrideClass whole{.window = window, .pixel_step = all(1), .tap_step = all(-1)};
  launch_slide(launcher, "depthwise_forward", call.shape.batch,
               {call.x, call.w, call.y, call.epilogue, whole, window.filter, window.output()});
}

template <class Launcher>
void launch(Launcher& launcher, const DepthwiseDataGradient& call) {
  const Window& window = call.shape.window;
  for (const StrideClass& part : stride_classes(window)) {
    launch_slide(launcher, "depthwise_data_gradient", call.shape.batch,
                 {call.dy, call.w, call.dx, call.epilogue, part, window.filter, window.input});
  }
}

template <class Launcher>
void launch(Launcher& launcher, const DepthwiseWeightGradient& call) {
  with_strips<Launcher>({call.x, call.dy}, call.shape.window, call.shape.batch, [&]<class Cut>(const Cut& strips) {
    const TapSums<Cut> job{call, strips};
    launcher.sum("depthwise_weight_gradient", job,
                 StoreTapSums{call.dw, call.x.channels, job.per_run * Cut::Access::kWidth});
  });
}

}  // namespace signet::kernels::columns
