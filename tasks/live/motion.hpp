// Where a sign starts and ends, told from motion.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "io/photo.hpp"
#include "tasks/live/rules.hpp"

namespace signet::tasks::live {

// Compares thumbnails, in which a sensor's noise averages out, over a fixed time, so that the frame rate is no matter.
class MotionMeter {
 public:
  bool is_moving(Time time, const io::Photo& frame);

 private:
  std::deque<std::pair<Time, std::vector<std::uint8_t>>> thumbnails_;
};

struct Stretch {
  Time start{0}, end{0};
};

class SignFinder {
 public:
  static constexpr Time kShortest{200};  // of the motion; less is a twitch
  static constexpr Time kRest{800};      // ends a sign. A shorter pause is part of it.
  static constexpr Time kMargin{400};    // of stillness on each side, as clips for training have

  // Motion that goes on for `longest` is cut there.
  explicit SignFinder(Time longest) : longest_(longest) {}

  // Times must not fall. Returns a sign, with its margins, once it is over.
  std::optional<Stretch> observe(Time time, bool moving);
  // Ends the sign that is under way, if there is one.
  std::optional<Stretch> finish();

  bool is_signing() const { return motion_.has_value(); }
  // No frame from before this will be part of a sign.
  Time needed_from() const { return (motion_ ? motion_->start : now_) - kMargin; }

 private:
  Time longest_;
  Time now_{0}, last_end_{0};
  std::optional<Stretch> motion_;
};

}  // namespace signet::tasks::live
