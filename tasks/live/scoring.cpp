#include "tasks/live/scoring.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "io/csv.hpp"
#include "io/file.hpp"
#include "io/names.hpp"

namespace signet::tasks::live {
namespace {

Time read_time(const std::string& cell) {
  constexpr double kMostSeconds = 1e7;
  std::string text(io::trimmed(cell));
  std::ranges::replace(text, ',', '.');  // as most of Europe writes it
  double value = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !(value >= 0 && value <= kMostSeconds)) {
    throw std::runtime_error(fmt::format("'{}' is not a number of seconds, such as 12.5", cell));
  }
  return from_seconds(value);
}

}  // namespace

std::vector<TrueHold> read_true_holds(const std::filesystem::path& path, std::span<const std::string> classes) {
  std::vector<std::pair<TrueHold, std::size_t>> rows;
  for (const auto& [line, cells] : io::read_csv(path, {"label", "start", "end"})) {
    if (means_nothing(cells[0])) continue;
    try {
      const TrueHold hold{label_named(cells[0], classes), read_time(cells[1]), read_time(cells[2])};
      if (hold.end <= hold.start) throw std::runtime_error("the end is not after the start");
      rows.emplace_back(hold, line);
    } catch (const std::runtime_error& error) {
      throw io::FileError(path, line, error.what());
    }
  }
  std::ranges::stable_sort(rows, {}, [](const auto& row) { return row.first.start; });
  std::vector<TrueHold> holds;
  for (const auto& [hold, line] : rows) {
    if (!holds.empty() && hold.start < holds.back().end) throw io::FileError(path, line, "overlaps another hold");
    holds.push_back(hold);
  }
  return holds;
}

ReplayScore score_replay(std::span<const TrueHold> holds, std::span<const GivenCommand> commands) {
  ReplayScore score;
  for (std::size_t i = 0; i < holds.size(); ++i) {
    const TrueHold& hold = holds[i];
    const Time until = std::min(hold.end + kGrace, i + 1 < holds.size() ? holds[i + 1].start : Time::max());
    const std::span given(std::ranges::lower_bound(commands, hold.start, {}, &GivenCommand::time),
                          std::ranges::lower_bound(commands, until, {}, &GivenCommand::time));
    const auto own = std::ranges::count(given, hold.label, &GivenCommand::label);
    if (own > 0) score.delays.push_back(std::ranges::find(given, hold.label, &GivenCommand::label)->time - hold.start);
    if (own < std::ssize(given)) {
      ++score.wrong;
    } else if (own == 0) {
      ++score.missed;
    } else {
      ++(own == 1 ? score.right : score.repeated);
    }
  }
  score.false_commands = static_cast<int>(commands.size() - score.delays.size());
  std::ranges::sort(score.delays);
  return score;
}

}  // namespace signet::tasks::live
