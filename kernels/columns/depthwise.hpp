// A row of these jobs is a strip of neighbouring outputs, which share their weights and most of their inputs.
#pragma once

#include <type_traits>

#include "kernels/columns/job.hpp"
#include "kernels/cuda/divisor.hpp"
#include "kernels/depthwise.hpp"
#include "kernels/stride_classes.hpp"

namespace signet::kernels::columns {

inline constexpr int kStrip = 4;

// Cuts the outputs of a window into strips, and its filter into runs of `kRunTaps` taps that lie side by side.
// A run of one tap suits any window. A longer one needs a stride of `kStride` and no dilation across.
template <class Memory, int kRunTaps, int kStride>
struct Strips {
  using Access = Memory;
  static constexpr int kTaps = kRunTaps;

  Window window;
  int batch;
  Dims output = window.output();
  Dims per_image{output.d, output.h, ceil_div(output.w, kStrip)};
  cuda::Numbering numbering{per_image};

  int count() const { return static_cast<int>(batch * per_image.volume()); }

  SIGNET_HD cuda::Pixel first_output(int strip) const {
    cuda::Pixel first = numbering.locate(strip);
    first.at.w *= kStrip;
    return first;
  }

  // Calls `visit(output, tap, pixel)` for each output of a strip and each tap of a run, loading no pixel twice.
  template <class Visit>
  SIGNET_HD void for_each_product(const View& x, cuda::Pixel first, Dims run, int column, Visit visit) const {
    const Dims corner = window.source(first.at, run);
    if (!window.input.contains({corner.d, corner.h, 0})) return;
    const Index start = first.image * window.input.volume() + window.input.number(corner);
    constexpr int kPixels = (kStrip - 1) * kStride + kTaps;
    SIGNET_UNROLL
    for (int j = 0; j < kPixels; ++j) {
      const int across = kTaps == 1 ? j * window.stride.w : j;
      const bool inside = corner.w + across >= 0 && corner.w + across < window.input.w;
      const Lanes<float> pixel = Access::load(x, start + across, column, inside);
      SIGNET_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        if (j >= tap && (j - tap) % kStride == 0 && (j - tap) / kStride < kStrip)
          visit((j - tap) / kStride, tap, pixel);
      }
    }
  }
};

// Calls `record` with the Strips that share the most.
template <class Launcher, class Record>
void with_strips(std::initializer_list<View> views, const Window& window, int batch, Record record) {
  with_access<Launcher>(views, [&]<class Access>(Access) {
    if constexpr (!std::is_same_v<Access, Loose>) {
      const bool three_in_a_row = window.filter.w == 3 && window.dilation.w == 1;
      if (three_in_a_row && window.stride.w == 1) return record(Strips<Access, 3, 1>{window, batch});
      if (three_in_a_row && window.stride.w == 2) return record(Strips<Access, 3, 2>{window, batch});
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

  Cut strips;
  int rows = strips.count();
  int columns = columns_for(result.channels);

  SIGNET_HD void operator()(Rows some, int column) const {
    const Lanes<float> bias =
        epilogue.bias != nullptr ? load_column(epilogue.bias, column, result.channels) : Lanes<float>{};
    const Dims taps = strips.window.filter;
    for (int row = some.first; row < some.end; row += some.step) {
      const cuda::Pixel first = strips.first_output(row);
      Lanes<float> sums[kStrip];
      SIGNET_UNROLL
      for (Lanes<float>& sum : sums) sum = each_lane([&](int i) { return bias[i]; });
      for (int d = 0; d < taps.d; ++d) {
        for (int h = 0; h < taps.h; ++h) {
          for (int across = 0; across < taps.w; across += Cut::kTaps) add_run(sums, first, {d, h, across}, column);
        }
      }
      store(sums, first, column);
    }
  }

  SIGNET_HD void add_run(Lanes<float> (&sums)[kStrip], cuda::Pixel first, Dims run, int column) const {
    Lanes<float> weights[Cut::kTaps];
    SIGNET_UNROLL
    for (int tap = 0; tap < Cut::kTaps; ++tap) {
      weights[tap] = Access::load(w, filter.number(geometry.weight_tap(run + Dims{0, 0, tap})), column);
    }
    strips.for_each_product(input, first, run, column, [&](int output, int tap, const Lanes<float>& pixel) {
      sums[output] = each_lane([&](int i) { return sums[output][i] + pixel[i] * weights[tap][i]; });
    });
  }

  SIGNET_HD void store(const Lanes<float> (&sums)[kStrip], cuda::Pixel first, int column) const {
    const Index start = first.image * result_size.volume() + result_size.number(geometry.pixel(first.at));
    SIGNET_UNROLL
    for (int output = 0; output < kStrip; ++output) {
      if (first.at.w + output >= strips.output.w) continue;
      const Index pixel = start + output * geometry.pixel_step.w;
      Lanes<float> y = each_lane([&](int i) { return epilogue.activation(sums[output][i]); });
      if (epilogue.gate) {
        const Lanes<float> gate = Access::load(epilogue.gate, pixel, column);
        y = each_lane([&](int i) { return y[i] * epilogue.gate_activation.derivative(gate[i]); });
      }
      Access::store(result, pixel, column, y);
    }
  }
};

// The weight gradient has a set of columns for each run of taps.
template <class Cut>
struct TapSums {
  DepthwiseWeightGradient call;
  Cut strips;
  int rows = strips.count();
  int columns = strips.window.taps() / Cut::kTaps * columns_for(call.x.channels);

  SIGNET_HD Sums<float, Cut::kTaps> operator()(Rows some, int column_of_run) const {
    const int per_run = columns_for(call.x.channels);
    const int column = column_of_run % per_run;
    const Dims run = strips.window.filter.position(column_of_run / per_run * Cut::kTaps);
    Sums<float, Cut::kTaps> sums{};
    for (int row = some.first; row < some.end; row += some.step) {
      const cuda::Pixel first = strips.first_output(row);
      const Index start = first.image * strips.output.volume() + strips.output.number(first.at);
      Lanes<float> dy[kStrip];
      SIGNET_UNROLL
      for (int output = 0; output < kStrip; ++output) {
        dy[output] = Cut::Access::load(call.dy, start + output, column, first.at.w + output < strips.output.w);
      }
      strips.for_each_product(call.x, first, run, column, [&](int output, int tap, const Lanes<float>& pixel) {
        sums.of[tap] = each_lane([&](int i) { return sums.of[tap][i] + pixel[i] * dy[output][i]; });
      });
    }
    return sums;
  }
};

struct StoreTapSums {
  float* dw;
  int channels;

  template <int kTaps>
  SIGNET_HD void operator()(int column_of_run, int lane, const float (&totals)[kTaps]) const {
    const int channel = column_of_run % columns_for(channels) * kLanes + lane;
    const Index first_tap = column_of_run / columns_for(channels) * kTaps;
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
    launcher.sum("depthwise_weight_gradient", TapSums<Cut>{call, strips}, StoreTapSums{call.dw, call.x.channels});
  });
}

}  // namespace signet::kernels::columns
