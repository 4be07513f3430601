#include "tasks/live/holds.hpp"

#include <algorithm>
#include <cmath>

namespace signet::tasks::live {

std::optional<Hold> HoldDetector::observe(Time time, const Reading& reading) {
  const bool goes_on = reading.clear && previous_.clear && previous_.label == reading.label;
  const Time step = goes_on ? std::min(time - previous_time_.value_or(time), kLongestStep) : Time(0);
  release(time);
  previous_ = reading;
  previous_time_ = time;

  for (auto& [label, track] : tracks_) {
    if (label == reading.label) continue;
    if (!track.gone_since) track.gone_since = time;
    // Two labels that take turns must not both add up to a hold.
    if (reading.clear) track.start_again();
  }
  if (reading.label == kNoLabel) return std::nullopt;

  Track& track = tracks_[reading.label];
  track.gone_since.reset();
  track.seen_gone_ms = 0;
  track.held += step;
  track.confidence_by_time += reading.confidence * seconds(step);
  if (track.spent || !reading.clear || track.held < timing_.hold || time < ready_at_) return std::nullopt;
  track.spent = true;
  ready_at_ = time + timing_.cooldown;
  return Hold{reading.label, track.confidence_by_time / seconds(track.held)};
}

// Time that passed unseen works against a command either way: it ends a hold that is under way, but does not release
// one that is spent.
void HoldDetector::release(Time time) {
  if (!previous_time_) return;
  constexpr double kMemory = 16;  // frames
  const auto step_ms = static_cast<double>(std::min(time - *previous_time_, kLongestFrame).count());
  for (auto& [label, track] : tracks_) {
    if (track.gone_since) track.seen_gone_ms += previous_.visibility * std::min(step_ms, usual_step_ms_);
  }
  steps_ = std::min(steps_ + 1, kMemory);
  usual_step_ms_ += (step_ms - usual_step_ms_) / steps_;

  std::erase_if(tracks_, [&](const auto& entry) {
    const Track& track = entry.second;
    return (track.spent ? Time(std::lround(track.seen_gone_ms)) : time - track.gone_since.value_or(time)) >=
           timing_.release;
  });
}

void HoldDetector::interrupt() {
  previous_ = {.visibility = 0};
  for (auto& [label, track] : tracks_) track.start_again();
}

}  // namespace signet::tasks::live
