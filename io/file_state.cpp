#include "io/file_state.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "io/folder_tree.hpp"

namespace signet::io {

std::string state_of(const std::filesystem::path& file_or_folder) {
  std::vector<std::filesystem::path> files = {file_or_folder};
  std::vector<std::string> notes;
  if (std::error_code ignored; std::filesystem::is_directory(file_or_folder, ignored)) {
    files = read_folder_tree(file_or_folder, notes).all_files();
  }
  std::string listing;
  for (const std::filesystem::path& file : files) {
    struct stat status{};
    if (stat(file.c_str(), &status) != 0) continue;
    listing += fmt::format("{}/{}/{}/{}/", file.filename().native(), status.st_size, status.st_mtim.tv_sec,
                           status.st_mtim.tv_nsec);
  }
  return listing.empty() ? "" : fmt::format("{:016x}", XXH3_64bits(listing.data(), listing.size()));
}

}  // namespace signet::io
