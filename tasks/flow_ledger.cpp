#include "tasks/flow_ledger.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <charconv>

namespace signet::tasks {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRecords = ".signet-flow";

int open_records(const fs::path& folder) {
  io::make_folders(folder / kRecords);
  return open((folder / kRecords).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

}  // namespace

// Some network file systems have no locks, which is no reason to refuse them.
FlowLedger::FlowLedger(const fs::path& folder, std::string settings)
    : folder_(folder), settings_(std::move(settings)), lock_(open_records(folder)) {
  if (flock(lock_.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw io::FileError(folder, "is being written by another run");
  }
}

std::string FlowLedger::state_of(const fs::path& file_or_folder) {
  std::uint64_t files = 0, bytes = 0, times = 0;
  const auto add = [&](const fs::path& path) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) return;
    times += static_cast<std::uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 + status.st_mtim.tv_nsec;
    if (!S_ISREG(status.st_mode)) return;
    ++files;
    bytes += status.st_size;
  };
  add(file_or_folder);
  std::error_code is_no_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(file_or_folder, is_no_folder)) add(entry.path());
  return fmt::format("{} files, {} bytes, changed {}", files, bytes, times);
}

fs::path FlowLedger::record_path(const fs::path& result) const { return (folder_ / kRecords / result) += ".txt"; }

std::string FlowLedger::heading(const fs::path& result, const std::string& clip_state) const {
  return fmt::format("settings: {}\nclip: {}\nresult: {}\npairs: ", settings_, clip_state, state_of(folder_ / result));
}

std::optional<std::int64_t> FlowLedger::finished(const fs::path& result, const std::string& clip_state) const {
  if (!fs::exists(record_path(result))) return std::nullopt;
  const std::string text = io::read_file(record_path(result), 1 << 20), expected = heading(result, clip_state);
  std::int64_t pairs = 0;
  if (text.starts_with(expected)) std::from_chars(text.data() + expected.size(), text.data() + text.size(), pairs);
  return pairs > 0 ? std::optional(pairs) : std::nullopt;
}

void FlowLedger::record(const fs::path& result, const std::string& clip_state, std::int64_t pairs) const {
  io::make_folders(record_path(result).parent_path());
  io::write_file(record_path(result), fmt::format("{}{}\n", heading(result, clip_state), pairs));
}

}  // namespace signet::tasks
