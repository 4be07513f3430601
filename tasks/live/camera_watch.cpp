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

// The ground shows at the top and the sides, since the arm comes from below.
double visibility_in_the_dark(const io::Photo& sign) {
  const std::size_t width = sign.width, height = sign.height;
  std::size_t lit = 0;
  for (std::size_t x = 0; x < width; ++x) lit += is_lit(&sign.rgb[3 * x]) ? 1 : 0;
  for (std::size_t y = 0; y < height; ++y) {
    for (const std::size_t x : {0UZ, width - 1}) lit += is_lit(&sign.rgb[3 * (y * width + x)]) ? 1 : 0;
  }
  return 2 * lit < width + 2 * height ? 1.0 / 3 : 0;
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
