// From a label on every frame to one hold. This and the other deciders see only timestamps, never a clock.
#pragma once

#include <map>
#include <optional>

#include "tasks/live/rules.hpp"

namespace signet::tasks::live {

inline constexpr int kNoLabel = -1;

// What one frame shows. A label that is not clear keeps a hold from being released, but adds nothing to its length,
// so a hand that hovers at a threshold cannot give its command twice.
struct Reading {
  int label = kNoLabel;
  bool clear = false;
  double confidence = 0;
  double visibility = 1;  // the share of this frame's time that counts towards releasing the labels that it lacks
};

struct Hold {
  int label = kNoLabel;
  double confidence = 0;  // the mean over the hold
};

class HoldDetector {
 public:
  // What passed unseen between two frames counts for no more than this.
  static constexpr Time kLongestStep{250};
  // A frame shows that a label is gone for as long as frames usually last, and never for more than this.
  static constexpr Time kLongestFrame{200};

  explicit HoldDetector(const Timing& timing) : timing_(timing) {}

  // Times must not fall. Returns a hold at the frame that completes it.
  std::optional<Hold> observe(Time time, const Reading& reading);
  // Holds that were under way start again. One that is spent still has to be released.
  void interrupt();

 private:
  struct Track {
    Time held{0};
    double confidence_by_time = 0;
    std::optional<Time> gone_since;
    double seen_gone_ms = 0;  // the part of the time since then in which it could have been seen
    bool spent = false;

    void start_again() { *this = {.gone_since = gone_since, .seen_gone_ms = seen_gone_ms, .spent = spent}; }
  };

  void release(Time time);

  Timing timing_;
  std::map<int, Track> tracks_;  // of the labels that have not been released
  Reading previous_;
  std::optional<Time> previous_time_;
  double steps_ = 0, usual_step_ms_ = 0;  // a running mean, and how many it is of
  Time ready_at_ = Time::min();
};

}  // namespace signet::tasks::live
