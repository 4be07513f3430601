#include "tasks/live/motion.hpp"

#include <algorithm>
#include <cstdlib>

namespace signet::tasks::live {

bool MotionMeter::is_moving(Time time, const io::Photo& frame) {
  constexpr int kSide = 48;
  constexpr Time kSpan{150};
  constexpr int kChangedLevels = 10;
  constexpr std::size_t kChangedOneIn = 400;

  std::vector<std::uint8_t> thumbnail(std::size_t{3} * kSide * kSide);
  io::resize(frame, kSide, kSide, thumbnail);
  thumbnails_.emplace_back(time, thumbnail);
  while (thumbnails_.size() > 2 && time - thumbnails_[1].first >= kSpan) thumbnails_.pop_front();

  const std::vector<std::uint8_t>& earlier = thumbnails_.front().second;
  std::size_t changed = 0;
  for (std::size_t i = 0; i < thumbnail.size(); ++i) changed += std::abs(thumbnail[i] - earlier[i]) > kChangedLevels;
  return changed * kChangedOneIn > thumbnail.size();
}

std::optional<Stretch> SignFinder::observe(Time time, bool moving) {
  now_ = time;
  const bool is_over = motion_ && (time - motion_->end >= kRest || time - motion_->start > longest_);
  const std::optional<Stretch> sign = is_over ? finish() : std::nullopt;
  if (moving) motion_ = {motion_ ? motion_->start : time, time};
  return sign;
}

std::optional<Stretch> SignFinder::finish() {
  const std::optional<Stretch> motion = std::exchange(motion_, std::nullopt);
  if (!motion || motion->end - motion->start < kShortest) return std::nullopt;
  const Time start = std::max(motion->start - kMargin, last_end_);
  last_end_ = std::min(motion->end + kMargin, now_);
  return Stretch{start, last_end_};
}

}  // namespace signet::tasks::live
