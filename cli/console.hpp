#pragma once

#include <chrono>
#include <string>

#include "tasks/observer.hpp"

namespace signet::cli {

// Shows a task's progress on standard error. Only a terminal gets the bar.
class Console : public tasks::Observer {
 public:
  // `unit` is what progress is counted in.
  explicit Console(const char* unit = "photos");
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() override { erase_bar(); }

  void note(const std::string& text) override;
  void progress(std::string_view stage, std::int64_t done, std::int64_t total) override;
  void epoch(const tasks::EpochMetrics& metrics, int epochs) override;

 private:
  using Clock = std::chrono::steady_clock;

  void erase_bar();

  const char* unit_;
  bool is_terminal_;
  bool bar_shown_ = false;
  std::string stage_;
  std::int64_t done_at_start_ = 0;
  Clock::time_point stage_start_, drawn_at_;
};

}  // namespace signet::cli
