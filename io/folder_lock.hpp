#pragma once

#include <filesystem>

#include "io/file.hpp"

namespace signet::io {

// Keeps two processes from writing one folder. The system lets go of it when its process ends, however that happens.
class FolderLock {
 public:
  static constexpr const char* kFile = ".signet-lock";

  // Makes the folder if need be. Throws FileError if another process holds it.
  explicit FolderLock(const std::filesystem::path& folder);

 private:
  Descriptor file_;
};

}  // namespace signet::io
