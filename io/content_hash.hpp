#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace signet::io {

// Tells files apart by their bytes alone, so it outlives a copy or a rename.
struct ContentHash {
  std::uint64_t low = 0, high = 0;

  std::string text() const;
  friend auto operator<=>(const ContentHash&, const ContentHash&) = default;
};

// Of a file, or of a folder's frames in the order in which they play. No bytes at all give ContentHash{}.
// Throws FileError.
ContentHash hash_content(const std::filesystem::path& file_or_folder);
// How many bytes that reads. Throws if a file is absent.
std::uintmax_t content_bytes(const std::filesystem::path& file_or_folder);

ContentHash hash_bytes(std::string_view bytes);

}  // namespace signet::io
