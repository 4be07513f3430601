// A folder as its owner sees it: without the clutter of operating systems, and without files that are plainly no data.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace signet::io {

// Both lists are sorted by name, and every folder in `folders` has a file somewhere under it.
struct Folder {
  std::filesystem::path path;
  std::vector<std::string> files;
  std::vector<Folder> folders;

  std::string name() const { return path.filename(); }
  bool holds_mostly_folders() const { return folders.size() > files.size(); }
  // Its own files, then those of its folders.
  std::vector<std::filesystem::path> all_files() const;
};

bool is_named_as_photo(const std::filesystem::path& name);

// Says in `notes` what it skipped. A file that may be a photo or a video is never skipped, whatever its name.
Folder read_folder_tree(const std::filesystem::path& root, std::vector<std::string>& notes);

}  // namespace signet::io
