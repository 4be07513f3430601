// Where frames come from: a camera, or a video that stands in for one.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "io/video.hpp"

namespace signet::tasks::live {

enum class Pace : std::uint8_t {
  kFast,      // every frame of a video, as fast as it is taken
  kRealTime,  // a video, by its timestamps
  kCamera,
};

// Fills the photo with the next frame, and returns its time in seconds. Nothing at the end.
using ReadFrame = std::function<std::optional<double>(io::Photo&)>;

struct Source {
  std::function<ReadFrame()> open;
  Pace pace = Pace::kFast;
};

struct Region {
  int left = 0, top = 0;
  io::FrameSize size;
};

struct SourceChoice {
  std::string name;       // a device such as /dev/video0, its number, a video or a folder of frames
  io::FrameSize capture;  // what a camera is asked for, unless 0
  int rate = 0;
  std::optional<Region> region;  // all else is cut away
  bool real_time = false;        // for a video
};

// If the name is of nothing, the error lists the cameras.
Source find_source(const SourceChoice& choice);

}  // namespace signet::tasks::live
