#include "cli/console.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

namespace signet::cli {

Console::Console(const char* unit) : unit_(unit), is_terminal_(isatty(STDERR_FILENO) != 0) {}

void Console::erase_bar() {
  if (bar_shown_) std::fputs("\r\033[K", stderr);
  bar_shown_ = false;
}

void Console::note(const std::string& text) {
  erase_bar();
  fmt::print(stderr, "{}\n", text);
}

void Console::progress(std::string_view stage, std::int64_t done, std::int64_t total) {
  const Clock::time_point now = Clock::now();
  if (done == 0 || stage != stage_) {  // a resumed stage starts part of the way
    stage_ = stage;
    done_at_start_ = done;
    stage_start_ = drawn_at_ = now;
  }
  if (done == total) return erase_bar();
  if (!is_terminal_ || done == done_at_start_ || now - drawn_at_ < std::chrono::milliseconds(100)) return;

  constexpr int kWidth = 24;
  const double rate =
      static_cast<double>(done - done_at_start_) / std::chrono::duration<double>(now - stage_start_).count();
  const auto left = std::lround(static_cast<double>(total - done) / rate);
  const std::string bar(done * kWidth / total, '=');
  // Wrapping is off meanwhile, as a bar that spilled onto a second line could not be erased.
  fmt::print(stderr, "\033[?7l\r{} [{:<{}}] {:3}%  {:.0f} {}/s  {}:{:02} left\033[K\033[?7h", stage, bar, kWidth,
             done * 100 / total, rate, unit_, left / 60, left % 60);
  bar_shown_ = true;
  drawn_at_ = now;
}

void Console::epoch(const tasks::EpochMetrics& metrics, int epochs) {
  const std::string accuracy =
      metrics.measure == tasks::Measure::kAccuracy ? fmt::format("  accuracy {:.3f}", metrics.train_accuracy) : "";
  note(fmt::format("Epoch {:>{}}/{}  loss {:.4f}{}  val loss {:.4f}  val {} {:.3f}  {:.2f} s", metrics.epoch,
                   std::to_string(epochs).size(), epochs, metrics.train_loss, accuracy, metrics.val_loss,
                   name_of(metrics.measure), metrics.val_score, metrics.seconds));
}

}  // namespace signet::cli
