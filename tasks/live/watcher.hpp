// What makes sense of the frames. There is one kind for each kind of model.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tasks/live/camera_watch.hpp"
#include "tasks/live/events.hpp"
#include "tasks/live/feed.hpp"
#include "tasks/live/holds.hpp"

namespace signet::tasks::live {

struct Sight {
  std::optional<Reading> reading;  // if the frame bears on commands
  std::vector<Event> events;
  // For the page.
  std::vector<Guess> top;
  std::string remark;
  std::vector<double> box;  // left, top, width and height in pixels, if there is one
};

class Watcher {
 public:
  virtual ~Watcher() = default;

  // Nothing if the frame adds nothing to the last sight.
  virtual std::optional<Sight> see(const Frame& frame, Quality quality) = 0;
  // Whatever is left to report once there are no more frames.
  virtual std::vector<Event> finish() { return {}; }
};

// The three likeliest, the likeliest first.
std::vector<Guess> top_three(std::span<const float> probabilities, std::span<const std::string> classes);

}  // namespace signet::tasks::live
