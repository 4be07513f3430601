// A row of these jobs is a strip of neighbouring pixels, whose windows overlap, so each load serves several of them.
// The forward pass is separable as well: it finds the leader of each stack of pixels, through the window's depth and
// height, and only then compares stacks across. A 3x3x3 window so takes about 14 comparisons in place of 27.
#pragma once

#include <cmath>
#include <initializer_list>
#include <type_traits>

#include "kernels/columns/job.hpp"
#include "kernels/divisor.hpp"
#include "kernels/pool.hpp"

namespace signet::kernels::columns {

// The Ranking of an Access compares the Values of a column, in whichever form is fastest, and keeps the number of a
// tap for each lane.
struct LooseRanking {
  using Values = Floats;
  using Taps = Lanes<int>;

  SIGNET_HD static Values values(float value) { return {splat(value)}; }
  SIGNET_HD static Taps taps(int tap) { return splat(tap); }
  SIGNET_HD static Values load(const View& x, Index row, int column) { return Loose::load(x, row, column); }

  SIGNET_HD static Values maximum(const Values& a, const Values& b) {
    return Floats::of([&](int i) { return kernels::maximum(a[i], b[i]); });
  }

  SIGNET_HD static Taps if_greater(const Values& a, const Values& b, const Taps& yes, Taps no) {
    for (int i = 0; i < kLanes; ++i) no[i] = a[i] > b[i] ? yes[i] : no[i];
    return no;
  }

  // The lesser of a and b + shift.
  SIGNET_HD static Taps earlier(Taps a, const Taps& b, int shift) {
    for (int i = 0; i < kLanes; ++i) a[i] = a[i] < b[i] + shift ? a[i] : b[i] + shift;
    return a;
  }

  SIGNET_HD static void store(const View& y, Index row, int column, const Values& values) {
    Loose::store(y, row, column, values);
  }

  SIGNET_HD static void store_winners(std::uint8_t* to, int channels_left, const Taps& taps) {
    Lanes<std::uint8_t> bytes;
    for (int i = 0; i < kLanes; ++i) bytes[i] = static_cast<std::uint8_t>(taps[i]);
    store_lanes(to, lanes_for(channels_left), bytes);
  }

  SIGNET_HD static Lanes<std::uint8_t> load_winners(const std::uint8_t* from, int channels_left) {
    return load_lanes(from, lanes_for(channels_left));
  }

  SIGNET_HD static Floats add_if_won(const Floats& sum, const Floats& dy, const Lanes<std::uint8_t>& winners, int tap) {
    return Floats::of([&](int i) { return winners[i] == tap ? sum[i] + dy[i] : sum[i]; });
  }
};

// The window's width and its stride across, as constants. With a width of 0 they are unknown, and a strip is one
// pixel: that suits any window.
template <class Memory, int kKnownWidth = 0, int kKnownStride = 1>
struct Across {
  using Access = Memory;
  static constexpr bool kKnown = kKnownWidth > 0;
  static constexpr int kTaps = kKnown ? kKnownWidth : 1;
  static constexpr int kStride = kKnownStride;
  static constexpr int kOutputs = kKnown ? Access::kStrip / kStride : 1;  // in a strip
};

// A position in a line of `width` pixels. In place of padding the nearest pixel is loaded, and then ignored, so that
// no load waits for a branch.
struct Place {
  int nearest = 0;
  bool inside = true;

  SIGNET_HD static Place of(int position, int width) {
    const int nearest = position < 0 ? 0 : (position < width ? position : width - 1);
    return {nearest, nearest == position};
  }
};

template <class Cut>
struct PoolStrips {
  using Ranking = typename Cut::Access::Ranking;
  static constexpr int kStacks = (Cut::kOutputs - 1) * Cut::kStride + Cut::kTaps;

  struct Leader {
    typename Ranking::Values value;
    typename Ranking::Taps tap;  // as if its stack were the first of a window
  };

  MaxPool call;
  Dims output = call.window.output();
  Dims strips{output.d, output.h, ceil_div(output.w, Cut::kOutputs)};
  Numbering numbering{strips};
  int rows = static_cast<int>(call.batch * strips.volume());
  int columns = ceil_div(call.x.channels, Cut::Access::kWidth);

  SIGNET_HD void operator()(Rows some, int column) const {
    if (call.winners != nullptr) return pool<true>(some, column);
    pool<false>(some, column);
  }

  // Without winners to store, the compiler drops the leaders' taps, and with them most of the comparisons.
  template <bool kWinners>
  SIGNET_HD void pool(Rows some, int column) const {
    for (int i = 0; i < some.count; ++i) {
      Pixel first = numbering.locate(some[i]);
      first.at.w *= Cut::kOutputs;
      Leader leaders[kStacks];
      find_leaders(first, column, leaders);
      const Index start = first.image * output.volume() + output.number(first.at);
      SIGNET_UNROLL_ALL
      for (int o = 0; o < Cut::kOutputs; ++o) {
        if (first.at.w + o < output.w) store_best<kWinners>(leaders + o * Cut::kStride, start + o, column);
      }
    }
  }

  SIGNET_HD void find_leaders(Pixel first, int column, Leader (&leaders)[kStacks]) const {
    const Window& window = call.window;
    const Leader none{Ranking::values(call.rectified ? 0 : -INFINITY), Ranking::taps(kNoWinner)};
    Dims corner = window.source(first.at, all(0));
    Box box = covered_by(window, first.at);
    Place places[kStacks];
    SIGNET_UNROLL_ALL
    for (int j = 0; j < kStacks; ++j) {
      leaders[j] = none;
      if (Cut::kKnown) places[j] = Place::of(corner.w + j, window.input.w);
    }
    if (Cut::kKnown) corner.w = box.first.w = 0, box.end.w = 1;  // the places take over from the loop across

    box.for_each([&](Dims source) {
      const Index start = first.image * window.input.volume() + window.input.number(source);
      const auto tap = Ranking::taps(static_cast<int>(window.filter.number(source - corner)));
      SIGNET_UNROLL_ALL
      for (int j = 0; j < kStacks; ++j) {
        const auto value = Ranking::load(call.x, start + places[j].nearest, column);
        leaders[j].tap = Ranking::if_greater(value, leaders[j].value, tap, leaders[j].tap);
        leaders[j].value = Ranking::maximum(leaders[j].value, value);
      }
    });
    SIGNET_UNROLL_ALL
    for (int j = 0; j < kStacks; ++j) {
      if (!places[j].inside) leaders[j] = none;
    }
  }

  // Of the leaders that equal the maximum, the one with the first tap wins.
  template <bool kWinners>
  SIGNET_HD void store_best(const Leader* leaders, Index pixel, int column) const {
    auto best = leaders[0].value;
    SIGNET_UNROLL_ALL
    for (int j = 1; j < Cut::kTaps; ++j) best = Ranking::maximum(best, leaders[j].value);
    Ranking::store(call.y, pixel, column, best);
    if (!kWinners) return;

    const auto none = Ranking::taps(kNoWinner);
    auto winner = none;
    SIGNET_UNROLL_ALL
    for (int j = 0; j < Cut::kTaps; ++j) {
      winner = Ranking::earlier(winner, Ranking::if_greater(best, leaders[j].value, none, leaders[j].tap), j);
    }
    const int channel = column * Cut::Access::kWidth;
    Ranking::store_winners(call.winners + pixel * call.y.channels + channel, call.y.channels - channel, winner);
  }
};

// A strip of inputs starts where a window does, so which tap joins which reader to which input is a constant.
template <class Cut>
struct PoolGradientStrips {
  using Access = typename Cut::Access;
  using Ranking = typename Access::Ranking;
  static constexpr int kInputs = Cut::kOutputs * Cut::kStride;
  static constexpr int kEarlyReaders = (Cut::kTaps - 1) / Cut::kStride;  // whose windows start before the strip
  static constexpr int kReaders = kEarlyReaders + Cut::kOutputs;

  MaxPoolGradient call;
  Dims input = call.window.input, output = call.window.output();
  int overhang = call.window.pad_before.w % Cut::kStride;  // of a line's first strip
  Dims strips{input.d, input.h, ceil_div(input.w + overhang, kInputs)};
  Numbering numbering{strips};
  int rows = static_cast<int>(call.batch * strips.volume());
  int columns = ceil_div(call.dx.channels, Access::kWidth);

  SIGNET_HD void operator()(Rows some, int column) const {
    for (int i = 0; i < some.count; ++i) {
      Pixel first = numbering.locate(some[i]);
      first.at.w = first.at.w * kInputs - overhang;
      typename Access::Vector sums[kInputs] = {};
      gather(first, column, sums);
      const Index start = first.image * input.volume() + input.number(first.at);
      SIGNET_UNROLL_ALL
      for (int k = 0; k < kInputs; ++k) {
        if (Place::of(first.at.w + k, input.w).inside) Access::store(call.dx, start + k, column, sums[k]);
      }
    }
  }

  SIGNET_HD void gather(Pixel first, int column, typename Access::Vector (&sums)[kInputs]) const {
    const Window& window = call.window;
    Dims padded = first.at + window.pad_before;
    Box box = readers_of(window, output, first.at);
    Place places[kReaders];
    if (Cut::kKnown) {
      SIGNET_UNROLL_ALL
      for (int j = 0; j < kReaders; ++j) places[j] = Place::of(padded.w / Cut::kStride - kEarlyReaders + j, output.w);
      padded.w = box.first.w = 0, box.end.w = 1;  // the places take over from the loop across
    }

    const int channel = column * Access::kWidth;
    box.for_each([&](Dims reader) {
      const Index start = first.image * output.volume() + output.number(reader);
      const auto line_tap = static_cast<int>(window.filter.number(padded - reader * window.stride));
      SIGNET_UNROLL_ALL
      for (int j = 0; j < kReaders; ++j) {
        const Index pixel = start + places[j].nearest;
        const auto dy = Access::load(call.dy, pixel, column);
        const auto winners =
            Ranking::load_winners(call.winners + pixel * call.dy.channels + channel, call.dy.channels - channel);
        const int first_tap = places[j].inside ? line_tap : -Cut::kTaps;
        SIGNET_UNROLL_ALL
        for (int tap = 0; tap < Cut::kTaps; ++tap) {
          const int k = (j - kEarlyReaders) * Cut::kStride + tap;
          if (k >= 0 && k < kInputs) sums[k] = Ranking::add_if_won(sums[k], dy, winners, first_tap + tap);
        }
      }
    });
  }
};

template <template <class> class Job, class Launcher, class Call>
void launch_strips(Launcher& launcher, const char* name, const Call& call, std::initializer_list<View> views) {
  const auto is = [&](int width, int stride) {
    return call.window.filter.w == width && call.window.stride.w == stride;
  };
  Launcher::with_access(views, [&]<class Access>(Access) {
    if constexpr (!std::is_same_v<Access, Loose>) {
      if (is(3, 1)) return launcher.run(name, Job<Across<Access, 3, 1>>{call});
      if (is(3, 2)) return launcher.run(name, Job<Across<Access, 3, 2>>{call});
      if (is(2, 2)) return launcher.run(name, Job<Across<Access, 2, 2>>{call});
    }
    launcher.run(name, Job<Across<Access>>{call});
  });
}

template <class Launcher>
void launch(Launcher& launcher, const MaxPool& call) {
  launch_strips<PoolStrips>(launcher, "max_pool", call, {call.x, call.y});
}

template <class Launcher>
void launch(Launcher& launcher, const MaxPoolGradient& call) {
  launch_strips<PoolGradientStrips>(launcher, "max_pool_gradient", call, {call.dy, call.dx});
}

}  // namespace signet::kernels::columns
