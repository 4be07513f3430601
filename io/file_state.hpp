#pragma once

#include <filesystem>
#include <string>

namespace signet::io {

// A hash of the name, size and time of change of a file, or of each file that read_folder_tree finds in a folder.
// Empty if there is no such file.
std::string state_of(const std::filesystem::path& file_or_folder);

}  // namespace signet::io
