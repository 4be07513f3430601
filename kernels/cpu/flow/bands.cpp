#include "kernels/cpu/flow/bands.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/flow/median.hpp"

// Lets the shared formulas become vector code: no turn of the loop that follows reads what another writes.
#ifdef __clang__
#define SIGNET_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define SIGNET_INDEPENDENT _Pragma("GCC ivdep")
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/flow/bands.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace signet::kernels::cpu::HWY_NAMESPACE {
namespace {

using namespace flow;

struct Math {
  static float min(float a, float b) { return a < b ? a : b; }
  static float max(float a, float b) { return a > b ? a : b; }
  static float sqrt(float x) { return std::sqrt(x); }
  static float reciprocal(float x) { return 1 / x; }

  static Texel multiply_add(float weight, const Texel& texel, const Texel& sum) {
    using Vector = float __attribute__((vector_size(sizeof(Texel))));
    return std::bit_cast<Texel>(weight * std::bit_cast<Vector>(texel) + std::bit_cast<Vector>(sum));
  }
};

// One row of a pair's state in a thread's scratch: a strip for each quantity, with zeros before and after it.
class Row {
 public:
  static constexpr int kStrips = 10;
  static int strip_size(const Level& level) { return level.pitch() + kColumnMultiple; }

  Row(float* start, int strip) : start_(start + kColumnMultiple), strip_(strip) {}

  Motion flow(int x) const { return two(0, x); }
  Duals duals(int x) const { return {two(2, x), two(4, x)}; }
  Match match(int x) const { return {at(6, x), at(7, x), at(8, x), at(9, x)}; }

  void set(int x, Motion flow) const { set_two(0, x, flow.u, flow.v); }
  void set(int x, Duals duals) const {
    set_two(2, x, duals.x.u, duals.x.v);
    set_two(4, x, duals.y.u, duals.y.v);
  }
  void set(int x, Match match) const {
    set_two(6, x, match.dx, match.dy);
    set_two(8, x, match.offset, match.inverse_square);
  }

 private:
  float& at(Index strip, int x) const { return start_[strip * strip_ + x]; }
  Motion two(int strip, int x) const { return {at(strip, x), at(strip + 1, x)}; }
  void set_two(int strip, int x, float first, float second) const {
    at(strip, x) = first;
    at(strip + 1, x) = second;
  }

  float* start_;
  Index strip_;
};

// A pass moves down the band as a wave: each iteration follows one row behind the one before it. So the rows in use
// fit in a small ring that stays in the cache, and every row is read from memory and written back once.
class Wave {
 public:
  static constexpr int kRingRows = kPassIterations + 2;
  static Index scratch_size(const Level& level) {
    return Index{kRingRows + 1} * Row::kStrips * Row::strip_size(level) + kColumnMultiple;
  }

  Wave(const PairStep& job, float* scratch)
      : level_(job.step.level), work_(job.work), sides_(job.sides), rates_(job.call.settings), scratch_(scratch) {
    std::fill_n(scratch, scratch_size(level_), 0.0F);
  }

  // An edge spoils one more row with each iteration, so the wave starts and ends that far outside the band.
  void run(Band band, int iterations, float* moves) const {
    const int top = std::max(band.first - iterations, 0);
    const int bottom = std::min(band.end + iterations, level_.height);
    const auto is_in_band = [&](int y) { return y >= band.first && y < band.end; };
    for (int front = top; front < bottom + iterations; ++front) {
      if (front < bottom) load(front);
      for (int iteration = 0; iteration < iterations; ++iteration) {
        const int y = front - iteration;
        if (y < top || y > bottom) continue;
        if (y < bottom) {
          const Row above = y > top ? ring(y - 1) : slot(kRingRows);  // which stays zero
          if (iteration == iterations - 1 && is_in_band(y)) {
            moves[y] = descend_row<true>(ring(y), above);
          } else {
            descend_row<false>(ring(y), above);
          }
        }
        if (y > top) ascend_row(ring(y - 1), ring(std::min(y, bottom - 1)));
      }
      if (is_in_band(front - iterations)) store(front - iterations);
    }
  }

 private:
  Row slot(Index number) const {
    return {scratch_ + number * Row::kStrips * Row::strip_size(level_), Row::strip_size(level_)};
  }
  Row ring(int y) const { return slot(y % kRingRows); }

  HWY_NOINLINE HWY_FLATTEN void load(int y) const {
    const Wave wave = *this;  // a copy, so that the compiler knows that no store changes it
    const Row row = ring(y);
    const auto& [flow, duals] = wave.sides_;
    const Workspace& work = wave.work_;
    const Index start = level_.at(0, y);
    SIGNET_INDEPENDENT
    for (int x = 0; x < wave.level_.width; ++x) {
      const Index at = start + x;
      row.set(x, Motion{work.flow(flow, 0)[at], work.flow(flow, 1)[at]});
      row.set(x, from_stored(work.duals(duals, 0)[at], work.duals(duals, 1)[at]));
      row.set(x, make_match<Math>(work.match(0)[at], work.match(1)[at], work.match(2)[at]));
    }
  }

  HWY_NOINLINE HWY_FLATTEN void store(int y) const {
    const Wave wave = *this;
    const Row row = ring(y);
    const auto& [flow, duals] = wave.sides_;
    const Workspace& work = wave.work_;
    const Index start = level_.at(0, y);
    SIGNET_INDEPENDENT
    for (int x = 0; x < wave.level_.pitch(); ++x) {
      const Index at = start + x;
      const Duals both = row.duals(x);
      work.flow(1 - flow, 0)[at] = row.flow(x).u;
      work.flow(1 - flow, 1)[at] = row.flow(x).v;
      work.duals(1 - duals, 0)[at] = to_stored(both.x.u, both.y.u);
      work.duals(1 - duals, 1)[at] = to_stored(both.x.v, both.y.v);
    }
  }

  template <bool Measures>
  HWY_NOINLINE HWY_FLATTEN float descend_row(Row row, Row above) const {
    const Level level = level_;
    const Rates rates = rates_;
    float moves[kColumnMultiple] = {};
    for (int first = 0; first < level.width; first += kColumnMultiple) {
      SIGNET_INDEPENDENT
#pragma GCC unroll 1
      for (int lane = 0; lane < kColumnMultiple; ++lane) {
        const int x = first + lane;
        const Motion before = row.flow(x);
        const Motion after =
            descend<Math>(before, row.match(x), row.duals(x), row.duals(x - 1).x, above.duals(x).y, rates);
        row.set(x, after);
        if constexpr (Measures) moves[lane] += squared_distance(before, after) * static_cast<float>(x < level.width);
      }
    }
    return Measures ? std::accumulate(std::begin(moves), std::end(moves), 0.0F) : 0;
  }

  HWY_NOINLINE HWY_FLATTEN void ascend_row(Row row, Row below) const {
    const Level level = level_;
    const Rates rates = rates_;
    row.set(level.width, row.flow(level.width - 1));
    SIGNET_INDEPENDENT
    for (int x = 0; x < level.pitch(); ++x) {
      row.set(x, ascend<Math>(row.duals(x), row.flow(x), row.flow(x + 1), below.flow(x), rates));
    }
  }

  Level level_;
  Workspace work_;
  Sides sides_;
  Rates rates_;
  float* scratch_;
};

// Rows are copied with their ends repeated, so that the filter itself meets no edge.
template <int Side>
HWY_NOINLINE HWY_FLATTEN void filter_band(Level level, const float* from, float* to, Band band, float* scratch) {
  constexpr int kReach = Side / 2;
  const Index pitch = level.pitch();
  const Index padded = pitch + kColumnMultiple;
  for (int first = band.first; first < band.end; first += kRowMultiple) {
    for (int y = 0; y < kRowMultiple + 2 * kReach; ++y) {
      const float* row = from + level.at(0, within(first - kReach + y, level.height));
      float* copy = scratch + y * padded;
      std::fill_n(copy, kReach, row[0]);
      std::fill(std::copy_n(row, level.width, copy + kReach), copy + padded, row[level.width - 1]);
    }
    float* run = to + level.at(0, first);
    SIGNET_INDEPENDENT
    for (Index x = 0; x < pitch; ++x) {
      filter_run<Math, Side>([&](int dx, int dy) { return scratch[dy * padded + x + dx]; },
                             [&](int dy, float median) { run[dy * pitch + x] = median; });
    }
  }
}

// Sampling works on one pixel's texels at a time. What comes before and after it works on many pixels at a time.
HWY_NOINLINE HWY_FLATTEN void warp_band(const PairStep& shared, Band band) {
  constexpr int kRun = 128;
  const PairStep job = shared;
  int corners[kRun];
  float across[Footprint::kSide][kRun];
  float down[Footprint::kSide][kRun];
  Texel warped[kRun];
  for (int y = band.first; y < band.end; ++y) {
    for (int first = 0; first < job.step.level.width; first += kRun) {
      const int count = std::min(kRun, job.step.level.width - first);
      for (int i = 0; i < count; ++i) {
        const Footprint footprint = job.locate<Math>(first + i, y);
        corners[i] = footprint.corner;
        for (int tap = 0; tap < Footprint::kSide; ++tap) {
          across[tap][i] = footprint.across[tap];
          down[tap][i] = footprint.down[tap];
        }
      }
      for (int i = 0; i < count; ++i) {
        warped[i] = job.sample<Math>({corners[i],
                                      {across[0][i], across[1][i], across[2][i], across[3][i]},
                                      {down[0][i], down[1][i], down[2][i], down[3][i]}});
      }
      SIGNET_INDEPENDENT
      for (int i = 0; i < count; ++i) job.linearize(first + i, y, warped[i]);
    }
  }
}

template <class Pixel>
HWY_NOINLINE HWY_FLATTEN void for_each_pixel(int width, Band band, const Pixel& shared) {
  const Pixel pixel = shared;
  for (int y = band.first; y < band.end; ++y) {
    for (int x = 0; x < width; ++x) pixel(x, y);
  }
}

}  // namespace

Index wave_scratch_size(const Level& finest) { return Wave::scratch_size(finest); }

void make_rows(const MakeLevel& make, int frame, Band band) {
  for_each_pixel(make.level.width, band, [=](int x, int y) { make(frame, x, y); });
}

void run_rows(const PairStep& job, Band band, float* scratch, float* moves) {
  const Level& level = job.step.level;
  switch (job.step.action) {
    case Action::kEnter:
      return for_each_pixel(level.width, band, [=](int x, int y) { job.enter(x, y); });
    case Action::kWarp:
      return warp_band(job, band);
    case Action::kMedian:
      for (int component = 0; component < 2; ++component) {
        (job.call.settings.median == 3 ? filter_band<3>
                                       : filter_band<5>)(level, job.work.flow(job.sides.flow, component),
                                                         job.work.flow(1 - job.sides.flow, component), band, scratch);
      }
      return;
    case Action::kIterate:
      return Wave(job, scratch).run(band, job.step.iterations, moves);
    case Action::kFinish:
      return for_each_pixel(level.width, band, [=](int x, int y) { job.finish(x, y); });
  }
}

}  // namespace signet::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace signet::kernels::cpu {

HWY_EXPORT(make_rows);
HWY_EXPORT(run_rows);

// The filter needs less than the wave.
Index band_scratch_size(const flow::Level& finest) { return HWY_STATIC_DISPATCH(wave_scratch_size)(finest); }

void make_band(const flow::MakeLevel& make, int frame, Band band) {
  HWY_DYNAMIC_DISPATCH(make_rows)(make, frame, band);
}

void run_band(const flow::PairStep& job, Band band, float* scratch, float* moves) {
  HWY_DYNAMIC_DISPATCH(run_rows)(job, band, scratch, moves);
}

}  // namespace signet::kernels::cpu
#endif
