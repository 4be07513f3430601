#include "io/folder_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <system_error>

namespace signet::io {
namespace {

// NFS locks only a file that is open for writing, which a folder cannot be.
int open_lock_file(const std::filesystem::path& folder) {
  make_folders(folder);
  const int number = open((folder / FolderLock::kFile).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (number < 0) throw FileError(folder, "cannot be written: " + std::generic_category().message(errno));
  return number;
}

}  // namespace

// Some network file systems have no locks, which is no reason to refuse them.
FolderLock::FolderLock(const std::filesystem::path& folder) : file_(open_lock_file(folder)) {
  if (flock(file_.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw FileError(folder, "is being written by another run");
  }
}

}  // namespace signet::io
