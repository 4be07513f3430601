#include "tasks/live/camera_watch.hpp"

#include <algorithm>

namespace signet::tasks::live {
namespace {

bool is_lit(const std::uint8_t* pixel) {
  constexpr int kLitLevel = 32;  // above the noise of a covered lens
  return std::max({pixel[0], pixel[1], pixel[2]}) > kLitLevel;
}

bool is_dark(const io::Photo& frame) {
  constexpr std::size_t kLitOneIn = 200;  // a hand that is too small to read fills more than this
  constexpr std::size_t kStride = 3 * 7;  // every seventh pixel
  std::size_t needed = frame.rgb.size() / kStride / kLitOneIn + 1;
  for (std::size_t i = 0; i < frame.rgb.size() && needed > 0; i += kStride) {
    if (is_lit(&frame.rgb[i])) --needed;
  }
  return needed > 0;
}

}  // namespace

Quality quality_of(const io::Photo& frame, const io::Photo* before) {
  if (is_dark(frame)) return Quality::kDark;
  return before != nullptr && frame.rgb == before->rgb ? Quality::kRepeated : Quality::kGood;
}

// Black bars may frame a lit room, so this looks at the box around all that is lit. A room fills it to its top and
// sides, and a hand only touches them.
double visibility_in_the_dark(const io::Photo& sign) {
  constexpr int kPoints = 32;  // each way
  const auto lit = [&](int x, int y) {
    const std::size_t row = (2 * y + 1) * sign.height / (2 * kPoints),
                      column = (2 * x + 1) * sign.width / (2 * kPoints);
    return is_lit(&sign.rgb[3 * (row * sign.width + column)]) ? 1 : 0;
  };
  int left = kPoints, right = -1, top = kPoints, bottom = -1;
  for (int y = 0; y < kPoints; ++y) {
    for (int x = 0; x < kPoints; ++x) {
      if (lit(x, y) == 0) continue;
      left = std::min(left, x), right = std::max(right, x);
      top = std::min(top, y), bottom = y;
    }
  }
  int edge = 0, lit_edge = 0;
  for (int x = left; x <= right; ++x, ++edge) lit_edge += lit(x, top);
  for (int y = top; y <= bottom; ++y, edge += 2) lit_edge += lit(left, y) + lit(right, y);
  return 2 * lit_edge < edge ? 1.0 / 3 : 0;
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
