#pragma once

#include <atomic>
#include <chrono>
#include <csignal>

namespace signet::cli {

inline std::atomic<bool> stop_asked = false;

// A signal handler. The first signal asks the job to end in good order, and a later one kills it. Those within a second
// count as the first, as `timeout` signals both its child and the child's group.
inline void ask_to_stop(int number) {
  using Clock = std::chrono::steady_clock;
  static constinit std::atomic<Clock::time_point> first_at;
  stop_asked = true;
  const Clock::time_point now = Clock::now();
  Clock::time_point first;
  if (first_at.compare_exchange_strong(first, now) || now - first < std::chrono::seconds(1)) return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace signet::cli
