// Shares optical flow out among the cores: a pair for each, or bands of one pair at a time.

#include <omp.h>

#include <algorithm>
#include <numeric>

#include "kernels/cpu/flow/bands.hpp"
#include "kernels/cpu/recorder.hpp"

namespace signet::kernels::cpu {
namespace {

using namespace flow;

constexpr int kLeastBandRows = 16;      // each band also works on up to 16 rows of its neighbours
constexpr int kLeastBandPixels = 8192;  // fewer are not worth waking a thread for
// Threads that take a pair each have a workspace each, which for large frames would be too much memory.
constexpr Index kMostPixelsSideBySide = Index{1} << 23;

// `work(band, number)` runs for each band of the level.
template <class Work>
void for_each_band(const Level& level, int threads, const Work& work) {
  const int bands =
      std::clamp(std::min(level.height / kLeastBandRows, level.width * level.height / kLeastBandPixels), 1, threads);
  const auto edge = [&](int band) {
    return std::min(round_up(level.height * band / bands, kRowMultiple), level.height);
  };
#pragma omp parallel for num_threads(threads) if (bands > 1)
  for (int band = 0; band < bands; ++band) work(Band{edge(band), edge(band + 1)}, band);
}

void make_pyramid(const OpticalFlow& call, const std::vector<Level>& pyramid, int threads) {
#pragma omp parallel for num_threads(threads)
  for (int frame = 0; frame <= call.pairs; ++frame) {
    Level finer;
    for (const Level& level : pyramid) {
      make_band({call, level, finer}, frame, {0, level.height});
      finer = level;
    }
  }
}

class Solver {
 public:
  Solver(Recorder& recorder, const OpticalFlow& call, const std::vector<Level>& pyramid)
      : call_(call),
        steps_(schedule(pyramid, call.settings)),
        threads_(recorder.threads()),
        side_by_side_(pairs_side_by_side(call, threads_)),
        workspaces_(recorder.scratch(), pyramid.front(), side_by_side_),
        scratch_size_(band_scratch_size(pyramid.front())),
        scratch_(recorder.scratch().take<float>(threads_ * scratch_size_)),
        moves_(recorder.scratch().take<float>(Index{side_by_side_} * call.height)) {}

  void operator()() const {
    if (side_by_side_ == 1) {
      for (int pair = 0; pair < call_.pairs; ++pair) solve(pair, 0, threads_);
      return;
    }
#pragma omp parallel for num_threads(side_by_side_) schedule(dynamic)
    for (int pair = 0; pair < call_.pairs; ++pair) solve(pair, omp_get_thread_num(), 1);
  }

 private:
  // Whole pairs need no waiting and repeat no rows, so they win as soon as they keep most of the threads busy.
  static int pairs_side_by_side(const OpticalFlow& call, int threads) {
    const int most = std::min(call.pairs, threads);
    return 2 * most > threads && Index{most} * call.width * call.height <= kMostPixelsSideBySide ? most : 1;
  }

  void solve(int pair, int place, int threads) const {
    float* moves = moves_ + Index{place} * call_.height;
    Sides sides;
    bool settled = false;
    for (const Step& step : steps_) {
      if (settled && step.is_skipped_once_settled()) continue;
      const PairStep job{call_, step, pair, workspaces_[place], sides};
      for_each_band(step.level, threads, [&](Band band, int number) {
        run_band(job, band, scratch_ + (place + number) * scratch_size_, moves);
      });
      sides = step.sides_after(sides);
      settled = step.action == Action::kIterate &&
                std::accumulate(moves, moves + step.level.height, 0.0) < settling_threshold(step.level, call_.settings);
    }
  }

  OpticalFlow call_;
  std::vector<Step> steps_;
  int threads_;
  int side_by_side_;
  Workspace workspaces_;
  Index scratch_size_;
  float* scratch_;  // for each thread
  float* moves_;    // for each row of each workspace
};

}  // namespace

void record(Recorder& recorder, const OpticalFlow& call) {
  const std::vector<Level> pyramid = take_pyramid(recorder.scratch(), call);
  recorder.launch("flow_pyramid", [=, threads = recorder.threads()] { make_pyramid(call, pyramid, threads); });
  recorder.launch("flow_solve", Solver(recorder, call, pyramid));
}

}  // namespace signet::kernels::cpu
