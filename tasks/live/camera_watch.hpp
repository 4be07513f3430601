// Whether the camera can be believed.
#pragma once

#include <cstdint>
#include <string>

#include "io/photo.hpp"
#include "tasks/live/rules.hpp"

namespace signet::tasks::live {

enum class Quality : std::uint8_t { kGood, kDark, kRepeated, kStale };

// A frame is dark if almost none of it is lit, so a hand on a black ground is not. It is repeated if it equals the one
// before in every byte, which a sensor's noise rules out however still the scene.
Quality quality_of(const io::Photo& frame, const io::Photo* before);

// How far a dark frame shows that the hand in `sign` has gone. Before a lit ground, it does not: the light or the
// camera has failed. Before a black one the two look alike, so darkness counts, but slowly enough that a flicker is no
// release.
double visibility_in_the_dark(const io::Photo& sign);

// The camera is at fault once it has gone without a good frame for too long.
class CameraWatch {
 public:
  explicit CameraWatch(Time patience) : patience_(patience) {}

  void observe(Time time, Quality quality);
  // "dark", "frozen", "slow" or "lost", or else empty.
  std::string trouble(Time now) const;

 private:
  Time patience_;
  Time last_good_{0}, last_frame_{0};
  Quality latest_ = Quality::kGood;
};

}  // namespace signet::tasks::live
