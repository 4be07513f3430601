#pragma once

#include <csignal>
#include <stdexcept>
#include <string>

#include "cli/console.hpp"
#include "cli/stop_signal.hpp"

namespace signet::cli {

// Ctrl-C and SIGTERM save the run at its next step, and stop it. Only rank 0 speaks.
class InterruptibleConsole final : public Console {
 public:
  explicit InterruptibleConsole(const char* unit, bool speaks = true) : Console(unit), speaks_(speaks) {
    for (const int number : {SIGINT, SIGTERM}) std::signal(number, ask_to_stop);
  }

  void progress(std::string_view stage, std::int64_t done, std::int64_t total) override {
    if (stop_asked && stage != "training") throw std::runtime_error("interrupted while " + std::string(stage));
    if (speaks_) Console::progress(stage, done, total);
  }
  void note(const std::string& text) override {
    if (speaks_) Console::note(text);
  }
  bool wants_to_stop() override { return stop_asked; }

 private:
  bool speaks_;
};

}  // namespace signet::cli
