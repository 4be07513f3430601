// A replay's commands against the true times of its holds.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "tasks/live/rules.hpp"

namespace signet::tasks::live {

struct TrueHold {
  int label = 0;
  Time start{0}, end{0};
};

// A CSV file with the columns label, start and end, in seconds. Returns the holds in order, without the rows that mean
// nothing. Throws io::FileError.
std::vector<TrueHold> read_true_holds(const std::filesystem::path& path, std::span<const std::string> classes);

struct GivenCommand {
  int label = 0;
  Time time{0};
};

// Each hold is one of right, wrong, repeated and missed.
struct ReplayScore {
  int right = 0;     // gave its command once, and no other
  int wrong = 0;     // gave another command
  int repeated = 0;  // gave only its own, but more than once
  int missed = 0;
  int false_commands = 0;    // all but the first right one in each hold
  std::vector<Time> delays;  // from the start of a hold to that one, rising
};

// True times are read off a video by eye, so a command this soon after a hold still belongs to it.
inline constexpr Time kGrace{250};

// Both lists are in order of time.
ReplayScore score_replay(std::span<const TrueHold> holds, std::span<const GivenCommand> commands);

}  // namespace signet::tasks::live
