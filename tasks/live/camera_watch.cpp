#include "tasks/live/camera_watch.hpp"

#include <algorithm>

namespace signet::tasks::live {
namespace {

bool is_dark(const io::Photo& frame) {
  constexpr int kLitLevel = 32;           // above the noise of a covered lens
  constexpr std::size_t kLitOneIn = 200;  // a hand that is too small to read fills more than this
  constexpr std::size_t kStride = 3 * 7;  // every seventh pixel
  std::size_t needed = frame.rgb.size() / kStride / kLitOneIn + 1;
  for (std::size_t i = 0; i < frame.rgb.size() && needed > 0; i += kStride) {
    if (std::max({frame.rgb[i], frame.rgb[i + 1], frame.rgb[i + 2]}) > kLitLevel) --needed;
  }
  return needed > 0;
}

}  // namespace

Quality quality_of(const io::Photo& frame, const io::Photo* before) {
  if (is_dark(frame)) return Quality::kDark;
  return before != nullptr && frame.rgb == before->rgb ? Quality::kRepeated : Quality::kGood;
}

void CameraWatch::observe(Time time, Quality quality) {
  last_frame_ = time;
  latest_ = quality;
  if (quality == Quality::kGood) last_good_ = time;
}

std::string CameraWatch::trouble(Time now) const {
  if (now - last_good_ <= patience_) return "";
  if (latest_ == Quality::kStale) return "slow";
  if (now - last_frame_ > patience_ / 2) return "lost";
  return latest_ == Quality::kDark ? "dark" : "frozen";
}

}  // namespace signet::tasks::live
