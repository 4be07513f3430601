// The loop of `live`: from frames, through a watcher and the deciders, to the reader, the controller and the page.
#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "tasks/live/scoring.hpp"
#include "tasks/live/watcher.hpp"

namespace signet::tasks::live {

class Page;

struct Session {
  Source source;
  std::vector<std::string> classes;
  Rules rules;
  bool gives_commands = true;  // otherwise it only watches, and is neither armed nor disarmed
  bool armed = false;
  std::string controller;  // HOST:PORT, or empty
  std::optional<std::vector<TrueHold>> truth;
  Page* page = nullptr;
  int events = 1;  // the descriptor that they are written to
  const std::atomic<bool>* stop = nullptr;
};

// Runs until the video ends or `stop` is set.
void run_session(const Session& session, Watcher& watcher);

}  // namespace signet::tasks::live
