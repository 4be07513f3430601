#include "io/cache.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <vector>

#include "io/content_hash.hpp"
#include "io/file.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;
using Clock = fs::file_time_type::clock;

constexpr std::string_view kExtension = ".signet-cache";
// Raised when a key comes to mean something else within one version, so that earlier entries are not found.
constexpr int kEdition = 2;
constexpr std::size_t kChecksumBytes = 32;

std::string checksum(std::string_view key, std::string_view value) {
  return hash_bytes(hash_bytes(value).text().append(key)).text();
}

void mark_as_used(const fs::path& entry) {
  std::error_code ignored;  // a folder that is not ours to change can still be read
  fs::last_write_time(entry, Clock::now(), ignored);
}

struct Entry {
  fs::file_time_type used;
  std::uintmax_t bytes;
  fs::path path;
};

// Only files of our own, as the user may have named a folder that holds others. One that another process removes
// meanwhile is passed over. What a killed process left half written counts, so that it goes in its turn.
std::vector<Entry> entries_by_age(const fs::path& folder) {
  std::vector<Entry> entries;
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    if (file.path().extension() != kExtension && !is_temporary(file.path())) continue;
    std::error_code no_time, no_size;
    Entry entry{file.last_write_time(no_time), file.file_size(no_size), file.path()};
    if (!no_time && !no_size) entries.push_back(std::move(entry));
  }
  std::ranges::sort(entries, {}, &Entry::used);
  return entries;
}

}  // namespace

fs::path default_cache_folder() {
  for (const auto& [variable, rest] : {std::pair{"XDG_CACHE_HOME", "signet"}, {"HOME", ".cache/signet"}}) {
    if (const char* value = std::getenv(variable); value != nullptr && *value == '/') return fs::path(value) / rest;
  }
  return {};
}

Cache::Cache(CacheSettings settings) : settings_(std::move(settings)), opened_(Clock::now()) {}

fs::path Cache::path_of(std::string_view key) const {
  return settings_.folder / hash_bytes(fmt::format("{} {}", kEdition, key)).text().append(kExtension);
}

std::optional<std::string> Cache::read(std::string_view key) const {
  const fs::path path = path_of(key);
  std::string value;
  try {
    value = read_file(path, settings_.bytes);
  } catch (const FileError&) {
    return std::nullopt;
  }
  const std::size_t size = value.size() - std::min(value.size(), kChecksumBytes);
  if (value.substr(size) != checksum(key, std::string_view(value).substr(0, size))) return std::nullopt;
  value.resize(size);
  mark_as_used(path);
  return value;
}

void Cache::write(std::string_view key, std::string_view value) {
  const std::uintmax_t bytes = value.size() + kChecksumBytes;
  if (bytes > room_) naming_the_file(settings_.folder, [&] { make_room(bytes); });
  const fs::path path = path_of(key);
  write_file(path, value, checksum(key, value));
  mark_as_used(path);
  room_ -= bytes;
}

void Cache::make_room(std::uintmax_t needed) {
  // Entries are people's videos, so a new folder is its owner's alone.
  if (!fs::is_directory(settings_.folder)) {
    make_folders(settings_.folder);
    fs::permissions(settings_.folder, fs::perms::owner_all);
  }
  const std::vector<Entry> entries = entries_by_age(settings_.folder);
  std::uintmax_t total = 0;
  for (const Entry& entry : entries) total += entry.bytes;

  const std::uintmax_t wanted = std::max(needed, settings_.bytes / 32);
  for (const Entry& entry : entries) {
    if (needed > settings_.bytes || total + wanted <= settings_.bytes || entry.used >= opened_) break;
    fs::remove(entry.path);
    total -= entry.bytes;
  }
  room_ = std::min(wanted, settings_.bytes - std::min(total, settings_.bytes));
  if (room_ < needed) throw std::runtime_error(fmt::format("is full at its size of {} MiB", settings_.bytes >> 20));
}

}  // namespace signet::io
