// What lets a folder of flow be continued: a record for each finished clip, in a hidden folder among the results.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "io/file.hpp"

namespace signet::tasks {

// A record holds the settings, and the sizes and times of change of the clip and of its result. It counts only while
// all of these are the same. Results are named relative to the folder.
class FlowLedger {
 public:
  // Makes the folder, and keeps other runs out of it.
  FlowLedger(const std::filesystem::path& folder, std::string settings);

  // Take this before reading the clip, so that a change meanwhile is noticed by the next run.
  static std::string state_of(const std::filesystem::path& file_or_folder);

  // The number of pairs in a result that is still good.
  std::optional<std::int64_t> finished(const std::filesystem::path& result, const std::string& clip_state) const;
  void record(const std::filesystem::path& result, const std::string& clip_state, std::int64_t pairs) const;

 private:
  std::filesystem::path record_path(const std::filesystem::path& result) const;
  std::string heading(const std::filesystem::path& result, const std::string& clip_state) const;

  std::filesystem::path folder_;
  std::string settings_;
  io::Descriptor lock_;
};

}  // namespace signet::tasks
