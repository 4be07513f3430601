#include "io/content_hash.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>

#include "io/file.hpp"
#include "io/folder_tree.hpp"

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

}  // namespace

std::string ContentHash::text() const { return fmt::format("{:016x}{:016x}", high, low); }

ContentHash hash_content(const std::filesystem::path& file_or_folder, std::string_view extra) {
  ContentHash hash;
  if (std::error_code ignored; std::filesystem::is_directory(file_or_folder, ignored)) {
    std::vector<std::string> notes;
    for (const std::filesystem::path& file : read_folder_tree(file_or_folder, notes).all_files()) add_file(hash, file);
  } else {
    add_file(hash, file_or_folder);
  }
  if (!extra.empty()) add(hash, extra);
  return hash;
}

}  // namespace signet::io
