// Where a step loses its time. It needs no privileges, as it reads only clocks. See docs/performance.md.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engine/program.hpp"
#include "engine/timing.hpp"

namespace signet::tasks {

struct LaunchProfile {
  std::string kernel, layers;
  Timing time;
  // The least that it must do. Where one operation takes several launches, all of that goes to the longest.
  double flops = 0, bytes = 0;
  double floor = 0;  // in seconds

  // Work that stays in a cache can beat its floor.
  double lost() const { return time.seconds > floor ? time.seconds - floor : 0; }
};

struct Profile {
  std::vector<LaunchProfile> launches;  // in running order, each timed alone
  Timing whole;                         // of the step as it really runs: on a GPU, with launches side by side
  double floor = 0;
};

// The Program's inputs must have been fed.
Profile profile(Program& program, const Device& device, const Peaks& peaks, int rounds = kTimingRounds);

// In the JSON trace format that Perfetto and Chrome open, with the launches end to end.
void write_trace(const std::filesystem::path& path, const Profile& profile);

}  // namespace signet::tasks
