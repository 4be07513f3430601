#include "tasks/live/holds.hpp"

#include <algorithm>

namespace signet::tasks::live {

std::optional<Hold> HoldDetector::observe(Time time, const Reading& reading) {
  const bool goes_on = reading.clear && previous_.clear && previous_.label == reading.label;
  const Time step = goes_on ? std::min(time - previous_time_, kLongestStep) : Time(0);
  previous_ = reading;
  previous_time_ = time;

  std::erase_if(tracks_,
                [&](const auto& entry) { return time - entry.second.gone_since.value_or(time) >= timing_.release; });
  for (auto& [label, track] : tracks_) {
    if (label == reading.label) continue;
    if (!track.gone_since) track.gone_since = time;
    // Two labels that take turns must not both add up to a hold.
    if (reading.clear) track.start_again();
  }
  if (reading.label == kNoLabel) return std::nullopt;

  Track& track = tracks_[reading.label];
  track.gone_since.reset();
  track.held += step;
  track.confidence_by_time += reading.confidence * seconds(step);
  if (track.spent || !reading.clear || track.held < timing_.hold || time < ready_at_) return std::nullopt;
  track.spent = true;
  ready_at_ = time + timing_.cooldown;
  return Hold{reading.label, track.confidence_by_time / seconds(track.held)};
}

void HoldDetector::interrupt() {
  previous_ = {};
  for (auto& [label, track] : tracks_) track.start_again();
}

}  // namespace signet::tasks::live
