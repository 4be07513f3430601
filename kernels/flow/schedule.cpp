#include "kernels/flow/schedule.hpp"

#include <algorithm>
#include <cmath>

namespace signet::kernels::flow {

std::vector<Level> take_pyramid(Scratch& scratch, const OpticalFlow& call) {
  // Halves round to even, as in OpenCV.
  const auto shrunk = [&](int side) { return static_cast<int>(std::lrint(side * double{call.settings.scale_step})); };
  std::vector<Level> pyramid;
  Level level{call.width, call.height};
  do {
    level.greys = scratch.take<float>(Index{call.pairs + 1} * level.plane());
    pyramid.push_back(level);
    level = {shrunk(level.width), shrunk(level.height)};
  } while (std::ssize(pyramid) < call.settings.scales &&
           std::min(level.width, level.height) >= call.settings.least_side);
  return pyramid;
}

std::vector<Step> schedule(const std::vector<Level>& pyramid, const FlowSettings& settings) {
  std::vector<Step> steps;
  Level coarser;
  for (auto level = pyramid.rbegin(); level != pyramid.rend(); coarser = *level++) {
    steps.push_back({Action::kEnter, *level, coarser});
    for (int warp = 0; warp < settings.warps; ++warp) {
      steps.push_back({Action::kWarp, *level});
      for (int round = 0; round < settings.rounds; ++round) {
        if (settings.median > 1) steps.push_back({Action::kMedian, *level});
        for (int left = settings.iterations; left > 0; left -= kPassIterations) {
          steps.push_back({Action::kIterate, *level, {}, std::min(left, kPassIterations)});
        }
      }
    }
  }
  steps.push_back({Action::kFinish, pyramid.front()});
  return steps;
}

float settling_threshold(const Level& level, const FlowSettings& settings) {
  return settings.epsilon * settings.epsilon * static_cast<float>(level.width * level.height);
}

}  // namespace signet::kernels::flow
