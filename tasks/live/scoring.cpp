#include "tasks/live/scoring.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/file.hpp"
#include "io/listing.hpp"
#include "io/names.hpp"

namespace signet::tasks::live {
namespace {

// The responses of each hold. Where one hold's grace runs into the next, a response goes to the first that still lacks
// it, and otherwise to the last.
std::vector<std::vector<Response>> share_out(std::span<const TrueHold> holds, std::span<const Response> responses) {
  std::vector<std::vector<Response>> shares(holds.size());
  for (const Response& response : responses) {
    auto i = std::ranges::lower_bound(holds, response.time - kGrace, {}, &TrueHold::end) - holds.begin();
    const auto last = std::ranges::upper_bound(holds, response.time, {}, &TrueHold::start) - holds.begin() - 1;
    if (i > last) continue;
    while (i < last &&
           (holds[i].label != response.label || std::ranges::contains(shares[i], response.label, &Response::label)))
      ++i;
    shares[i].push_back(response);
  }
  return shares;
}

}  // namespace

std::vector<TrueHold> read_true_holds(const std::filesystem::path& path, std::span<const std::string> classes,
                                      Time length) {
  std::vector<io::CsvRow> table = io::read_csv(path, {"label", "start", "end"});
  std::erase_if(table, [](const io::CsvRow& row) { return means_nothing(row.cells[0]); });
  const std::vector<io::Span> spans = io::spans_of(path, table);
  std::vector<std::pair<TrueHold, std::size_t>> rows;
  for (const auto& [line, cells] : table) {
    const auto [start, end] = spans[rows.size()];
    try {
      if (io::trimmed(cells[1]).empty() || io::trimmed(cells[2]).empty()) {
        throw std::runtime_error("a hold needs a start and an end");
      }
      if (start >= seconds(length) || end > seconds(length + kGrace)) {
        throw std::runtime_error(
            fmt::format("the hold from {} to {} s is beyond the video's end at {} s. Times are in seconds, not frames",
                        start, end, seconds(length)));
      }
      rows.emplace_back(TrueHold{label_named(cells[0], classes), from_seconds(start), from_seconds(end)}, line);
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

bool tells_of_hold(const Event& event) {
  return event.kind == "hold" || event.kind == "armed" || event.kind == "confirm" || event.kind == "command";
}

std::vector<Response> responses_among(std::span<const Event> holds, const Rules& rules,
                                      std::span<const std::string> classes) {
  std::vector<Response> responses;
  for (std::size_t i = 0; i < holds.size(); ++i) {
    const Event& hold = holds[i];
    const int label = label_named(hold.text("label"), classes);
    const bool arms =
        std::ranges::contains(holds.subspan(i, std::min(rules.arming.size(), holds.size() - i)), "armed", &Event::kind);
    if (hold.kind != "hold" || arms || !rules.actions.contains(label)) {
      responses.push_back({label, hold.time, hold.kind == "command"});
    }
  }
  return responses;
}

ReplayScore score_replay(std::span<const TrueHold> holds, std::span<const Response> responses) {
  ReplayScore score{.false_commands = static_cast<int>(std::ranges::count(responses, true, &Response::is_command))};
  for (std::size_t i = 0; const std::vector<Response>& given : share_out(holds, responses)) {
    const TrueHold& hold = holds[i++];
    const auto own = std::ranges::count(given, hold.label, &Response::label);
    if (own > 0) {
      const Response& first = *std::ranges::find(given, hold.label, &Response::label);
      score.delays.push_back(first.time - hold.start);
      if (first.is_command) --score.false_commands;
    }
    if (own < std::ssize(given)) {
      ++score.wrong;
    } else if (own == 0) {
      ++score.missed;
    } else {
      ++(own == 1 ? score.right : score.repeated);
    }
  }
  std::ranges::sort(score.delays);
  return score;
}

}  // namespace signet::tasks::live
