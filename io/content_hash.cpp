#include "io/content_hash.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>

#include "io/file.hpp"
#include "io/video/frame_source.hpp"

namespace signet::io {
namespace {

void add(ContentHash& hash, std::string_view bytes) {
  const XXH128_hash_t next = XXH3_128bits_withSeed(bytes.data(), bytes.size(), hash.low);
  hash = {next.low64, next.high64};
}

void add_file(ContentHash& hash, const std::filesystem::path& path) {
  constexpr std::size_t kBlockBytes = 1 << 20;
  InputFile file(path);
  std::string block;
  for (std::size_t left = file.size(); left > 0; left -= block.size()) {
    block.resize(std::min(left, kBlockBytes));
    file.read(block.data(), block.size());
    add(hash, block);
  }
}

std::vector<std::filesystem::path> files_of(const std::filesystem::path& file_or_folder) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(file_or_folder, ignored)) return {file_or_folder};
  std::vector<std::filesystem::path> files;
  for (const std::string& name : naming_the_file(file_or_folder, [&] { return frames_in(file_or_folder); })) {
    files.push_back(file_or_folder / name);
  }
  return files;
}

}  // namespace

std::string ContentHash::text() const { return fmt::format("{:016x}{:016x}", high, low); }

ContentHash hash_content(const std::filesystem::path& file_or_folder) {
  ContentHash hash;
  for (const std::filesystem::path& file : files_of(file_or_folder)) add_file(hash, file);
  return hash;
}

std::uintmax_t content_bytes(const std::filesystem::path& file_or_folder) {
  std::uintmax_t total = 0;
  for (const std::filesystem::path& file : files_of(file_or_folder)) total += std::filesystem::file_size(file);
  return total;
}

ContentHash hash_bytes(std::string_view bytes) {
  ContentHash hash;
  add(hash, bytes);
  return hash;
}

}  // namespace signet::io
