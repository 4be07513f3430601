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
};

struct Hold {
  int label = kNoLabel;
  double confidence = 0;  // the mean over the hold
};

class HoldDetector {
 public:
  // What passed unseen between two frames counts for no more than this.
  static constexpr Time kLongestStep{250};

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
    bool spent = false;

    void start_again() { *this = {.gone_since = gone_since, .spent = spent}; }
  };

  Timing timing_;
  std::map<int, Track> tracks_;  // of the labels that have not been released
  Reading previous_;
  Time previous_time_{0};
  Time ready_at_ = Time::min();
};

}  // namespace signet::tasks::live
