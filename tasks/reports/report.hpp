// The pages that report on a run, on an evaluation, and on several runs. docs/reports.md describes them.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tasks/reports/findings.hpp"
#include "tasks/reports/thumbnails.hpp"

namespace signet::tasks {

struct Progress;

// What a page says besides the results.
struct ReportHeading {
  std::string title;
  std::vector<std::string> facts, notes;
  std::vector<std::string> command;
  bool pictures = true;
};

void write_report(const std::filesystem::path& page, const ReportHeading& heading, const Findings& findings);

// The page of a run, which is written again and again.
class RunReport {
 public:
  // `settings` is the text of settings.json.
  RunReport(std::filesystem::path page, ReportHeading heading, std::string settings);

  // `findings` are of the latest epoch.
  void write(const Progress& progress, const Findings& findings, bool is_finished);

 private:
  using Clock = std::chrono::steady_clock;

  std::filesystem::path page_;
  ReportHeading heading_;
  std::string settings_;
  std::optional<Thumbnails> thumbnails_;
  Clock::time_point next_pictures_;
};

struct OverlaidRun {
  std::string name;  // its folder
  EpochMetrics last, best;
};

// Lays the curves of run folders over each other.
std::vector<OverlaidRun> overlay_runs(std::span<const std::string> folders, const std::filesystem::path& page);

}  // namespace signet::tasks
