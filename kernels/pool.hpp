// Max and average pooling. Padding never takes part: it neither wins a maximum nor counts towards a mean.
// A window has no dilation, and always covers some of the input.
#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/lanes.hpp"
#include "kernels/window.hpp"

namespace signet::kernels {

enum class Pooling : std::uint8_t {
  kAverage,
  kMax,
  kRectifiedMax,  // max(0, window): a ReLU and the max pooling after it
};

// Max pooling leaves one byte for each output: the tap that won, and among equals the first. Where no tap of a
// rectified window is above zero there is no winner, so the byte holds the ReLU's derivative as well.
inline constexpr std::uint8_t kNoWinner = 255;

// The positions from `first` up to, but not including, `end` on each axis.
struct Box {
  Dims first, end;

  SIGNET_HD Box inside(Dims size) const {
    const auto at_least_zero = [](int a) { return a > 0 ? a : 0; };
    const auto lesser = [](int a, int b) { return a < b ? a : b; };
    return {{at_least_zero(first.d), at_least_zero(first.h), at_least_zero(first.w)},
            {lesser(end.d, size.d), lesser(end.h, size.h), lesser(end.w, size.w)}};
  }

  SIGNET_HD float volume() const { return static_cast<float>((end - first).volume()); }

  template <class Visit>
  SIGNET_HD void for_each(Visit visit) const {
    for (int d = first.d; d < end.d; ++d) {
      for (int h = first.h; h < end.h; ++h) {
        for (int w = first.w; w < end.w; ++w) visit(Dims{d, h, w});
      }
    }
  }
};

// The input positions under the window of output position `at`.
SIGNET_HD Box covered_by(const Window& window, Dims at) {
  const Dims corner = window.source(at, all(0));
  return Box{corner, corner + window.filter}.inside(window.input);
}

// The output positions whose windows cover input position `at`.
SIGNET_HD Box readers_of(const Window& window, Dims output, Dims at) {
  const Dims padded = at + window.pad_before;
  return Box{(padded - window.filter + window.stride) / window.stride, padded / window.stride + all(1)}.inside(output);
}

// x is [batch][input][channels]; y and the winners, which are dense, are [batch][output][channels].
// The kernels of these two are in columns/max_pool.hpp.
struct MaxPool {
  int batch;
  Window window;
  View x, y;
  bool rectified = false;
  std::uint8_t* winners = nullptr;  // null when no gradient will be asked for
};

// In both gradients, each input position gathers from the windows that cover it, so overlapping windows need no
// atomics.
struct MaxPoolGradient {
  int batch;
  Window window;
  View dy, dx;
  const std::uint8_t* winners = nullptr;
};

struct AveragePool {
  int batch;
  Window window;
  View x, y;
  Dims output = window.output();

  std::string_view name() const { return "average_pool"; }
  Index items() const { return batch * output.volume() * LaneGroup::per_row(x.channels); }

  SIGNET_HD void operator()(Index item) const {
    const LaneGroup group = LaneGroup::numbered(item, x.channels);
    const Index sample = group.row / output.volume();
    const Box box = covered_by(window, output.position(static_cast<int>(group.row - sample * output.volume())));
    Lanes<float> mean = splat(0.0F);
    box.for_each([&](Dims source) {
      const Index pixel = sample * window.input.volume() + window.input.number(source);
      const Lanes<float> values = load_lanes(x, pixel * x.channels + group.column, group.count);
      for (int i = 0; i < kLanes; ++i) mean[i] += values[i];
    });
    for (float& sum : mean.at) sum /= box.volume();
    store_lanes(y, group.row * x.channels + group.column, group.count, mean);
  }
};

struct AveragePoolGradient {
  int batch;
  Window window;
  View dy, dx;
  Dims output = window.output();

  std::string_view name() const { return "average_pool_gradient"; }
  Index items() const { return batch * window.input.volume() * LaneGroup::per_row(dx.channels); }

  SIGNET_HD void operator()(Index item) const {
    const LaneGroup group = LaneGroup::numbered(item, dx.channels);
    const Index sample = group.row / window.input.volume();
    const Dims at = window.input.position(static_cast<int>(group.row - sample * window.input.volume()));
    Lanes<float> sum = splat(0.0F);
    readers_of(window, output, at).for_each([&](Dims reader) {
      const Index pixel = sample * output.volume() + output.number(reader);
      const Lanes<float> values = load_lanes(dy, pixel * dx.channels + group.column, group.count);
      const float share = 1 / covered_by(window, reader).volume();
      for (int i = 0; i < kLanes; ++i) sum[i] += values[i] * share;
    });
    store_lanes(dx, group.row * dx.channels + group.column, group.count, sum);
  }
};

}  // namespace signet::kernels
