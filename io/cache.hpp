// A folder of results that took long to compute. Losing any of it, at any time, costs only that time again.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace signet::io {

struct CacheSettings {
  std::filesystem::path folder;  // without one, nothing is kept
  std::uintmax_t bytes = std::uintmax_t{10} << 30;

  bool is_on() const { return !folder.empty() && bytes > 0; }
};

// signet/ under $XDG_CACHE_HOME or ~/.cache. Empty if neither is known.
std::filesystem::path default_cache_folder();

// Several processes may share a folder: an entry appears whole under its name, and carries a checksum. Each of them
// beyond the first can take the folder past its size by a 32nd.
class Cache {
 public:
  explicit Cache(CacheSettings settings);

  // `key` is any text that holds all that the result depends on. Nothing for an entry that is absent, cut off or
  // changed. Any number of threads may read, while one writes.
  std::optional<std::string> read(std::string_view key) const;

  // Makes room by removing the entries that were used longest ago, but none that was used since this object was made:
  // a set that is too large then keeps a part of itself, instead of each entry pushing out one that is needed next.
  // Throws FileError if there is no room, or the entry cannot be written.
  void write(std::string_view key, std::string_view value);

 private:
  std::filesystem::path path_of(std::string_view key) const;
  void make_room(std::uintmax_t needed);

  CacheSettings settings_;
  std::filesystem::file_time_type opened_;
  std::uintmax_t room_ = 0;  // what may be written before the folder is measured again
};

}  // namespace signet::io
