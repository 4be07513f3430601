// Decodes every sample of a set, and keeps a few hundred bytes of each.
#pragma once

#include <span>
#include <vector>

#include "io/data_set.hpp"
#include "io/lookalikes.hpp"
#include "io/video.hpp"
#include "tasks/observer.hpp"

namespace signet::tasks {

struct SampleFacts {
  io::FrameSize size;
  double rate = 0, seconds = 0;  // of a clip
};

struct Survey {
  std::vector<SampleFacts> facts;
  int sketches_each = 1;
  std::vector<io::Sketch> sketches;
  std::vector<io::Problem> problems;
};

Survey survey(std::span<const io::Sample> samples, io::Medium medium, Observer& observer);

}  // namespace signet::tasks
