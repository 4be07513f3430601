// What a replay did, against the true times of its holds.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "tasks/live/events.hpp"

namespace signet::tasks::live {

struct TrueHold {
  int label = 0;
  Time start{0}, end{0};
};

// A CSV file with the columns label, start and end, in seconds. Returns the holds in order, without the rows that mean
// nothing. Throws io::FileError, also for a hold beyond the video's `length`.
std::vector<TrueHold> read_true_holds(const std::filesystem::path& path, std::span<const std::string> classes,
                                      Time length);

// A hold that did what it is for: it gave a command, asked for confirmation, helped to arm, or has no action.
struct Response {
  int label = 0;
  Time time{0};
  bool is_command = true;
};

// Whether it is one of the events that tell of a hold.
bool tells_of_hold(const Event& event);

// `holds` are all such events of a session, in order.
std::vector<Response> responses_among(std::span<const Event> holds, const Rules& rules,
                                      std::span<const std::string> classes);

// Each hold is one of right, wrong, repeated and missed.
struct ReplayScore {
  int right = 0;     // had its own response once, and no other
  int wrong = 0;     // had another label's
  int repeated = 0;  // had only its own, but more than once
  int missed = 0;
  int false_commands = 0;    // all commands but a hold's first right response
  std::vector<Time> delays;  // from the start of a hold to that one, rising
};

// True times are read off a video by eye, so a response this soon after a hold still belongs to it.
inline constexpr Time kGrace{250};

// Both lists are in order of time.
ReplayScore score_replay(std::span<const TrueHold> holds, std::span<const Response> responses);

}  // namespace signet::tasks::live
