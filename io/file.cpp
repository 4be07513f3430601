#include "io/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>

namespace signet::io {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_with_errno(const fs::path& path, std::string_view action) {
  const std::string reason = std::generic_category().message(errno);
  throw FileError(path, fmt::format("cannot be {}: {}", action, reason));
}

void require_regular(const fs::path& path, const struct stat& status) {
  if (S_ISDIR(status.st_mode)) throw FileError(path, "is a folder, not a file");
  if (!S_ISREG(status.st_mode)) throw FileError(path, "is a pipe or a device, not a regular file");
}

// Opens `temporary` with the permissions of the file that it will replace, if there is one.
int create_to_replace(const fs::path& path, const fs::path& temporary) {
  struct stat old{};
  const bool replaces = stat(path.c_str(), &old) == 0;
  if (replaces) require_regular(path, old);
  const mode_t mode = replaces ? old.st_mode & 0777 : 0666;
  const int number = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (number < 0) fail_with_errno(path, "written");
  return number;
}

}  // namespace

FileError::FileError(const fs::path& path, std::string_view cause)
    : std::runtime_error(fmt::format("{}: {}", path.native(), cause)) {}

FileError::FileError(const fs::path& path, std::size_t line, std::string_view cause)
    : FileError(path, fmt::format("line {}: {}", line, cause)) {}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

// Without O_NONBLOCK, opening a pipe waits for a writer.
InputFile::InputFile(const fs::path& path)
    : path_(path), descriptor_(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) {
  struct stat status{};
  if (descriptor_.number() < 0 || fstat(descriptor_.number(), &status) != 0) fail_with_errno(path, "read");
  require_regular(path, status);
  size_ = status.st_size;
}

void InputFile::read(void* destination, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count = ::read(descriptor_.number(), static_cast<char*>(destination) + done, bytes - done);
    if (count == 0) throw FileError(path_, "is cut off");
    if (count < 0 && errno != EINTR) fail_with_errno(path_, "read");
    if (count > 0) done += count;
  }
}

std::string read_file(const fs::path& path, std::size_t limit) {
  InputFile file(path);
  if (file.size() > limit) {
    throw FileError(path, fmt::format("has {} bytes, more than the limit of {}", file.size(), limit));
  }
  std::string bytes(file.size(), '\0');
  file.read(bytes.data(), bytes.size());
  return bytes;
}

fs::path in_full(const fs::path& path) { return (fs::current_path() / path / "").lexically_normal().parent_path(); }

fs::path real_path(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::weakly_canonical(fs::current_path() / path, error);
  if (error) real = (fs::current_path() / path).lexically_normal();  // whoever opens it will say why
  return real.has_filename() ? real : real.parent_path();
}

bool is_within(const fs::path& inner, const fs::path& outer) {
  const fs::path start = real_path(outer), whole = real_path(inner);
  return std::mismatch(start.begin(), start.end(), whole.begin(), whole.end()).first == start.end();
}

void make_folders(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw FileError(folder, "cannot be made a folder: " + error.message());
}

void sync_folder(const fs::path& folder) {
  const Descriptor opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // EINVAL is a file system that has no such thing to do.
  if (opened.number() < 0 || (fsync(opened.number()) != 0 && errno != EINVAL)) fail_with_errno(folder, "written");
}

bool is_temporary(const fs::path& path) {
  return path.filename().native().starts_with(".signet-") && path.extension() == ".tmp";
}

fs::path temporary_beside(const fs::path& path) {
  return path.parent_path() / fmt::format(".signet-{:08x}.tmp", std::random_device()());
}

OutputFile::OutputFile(const fs::path& path)
    : path_(path),
      target_(real_path(path)),  // a link keeps pointing at the file
      temporary_(temporary_beside(target_)),
      descriptor_(create_to_replace(path, temporary_)) {}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_.number(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_with_errno(path_, "written");
    if (written > 0) bytes.remove_prefix(written);
  }
}

void OutputFile::seek(std::size_t offset) {
  if (lseek(descriptor_.number(), static_cast<off_t>(offset), SEEK_SET) < 0) fail_with_errno(path_, "written");
}

void OutputFile::commit() {
  if (fsync(descriptor_.number()) != 0 || rename(temporary_.c_str(), target_.c_str()) != 0) {
    fail_with_errno(path_, "written");
  }
  temporary_.clear();
}

void write_file(const fs::path& path, std::span<const std::string_view> parts) {
  OutputFile file(path);
  for (const std::string_view part : parts) file.write(part);
  file.commit();
}

}  // namespace signet::io
