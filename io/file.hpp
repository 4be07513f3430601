// Reading and writing files, with errors that name the file.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace signet::io {

// Its message is "path: cause".
class FileError : public std::runtime_error {
 public:
  FileError(const std::filesystem::path& path, std::string_view cause);
  FileError(const std::filesystem::path& path, std::size_t line, std::string_view cause);
};

// Returns what `work` returns. Whatever it throws becomes a FileError about `path`, unless it is one already.
template <class Work>
auto naming_the_file(const std::filesystem::path& path, const Work& work) {
  try {
    return work();
  } catch (const FileError&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw FileError(path, "does not fit in memory");
  } catch (const std::exception& error) {
    throw FileError(path, error.what());
  }
}

// Owns a file descriptor, which is negative if the file could not be opened.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

// A regular file, read from its start. Folders, pipes and devices are refused, so no read waits for ever.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  std::size_t size() const { return size_; }
  // Reads exactly the next `bytes` bytes.
  void read(void* destination, std::size_t bytes);
  const Descriptor& descriptor() const { return descriptor_; }

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
  std::size_t size_ = 0;
};

// Absolute, and ending in its own name even if it is "." or ends in a slash. Links stay.
std::filesystem::path in_full(const std::filesystem::path& path);
// Absolute, without links, dots or a last slash. The path need not exist.
std::filesystem::path real_path(const std::filesystem::path& path);
// Whether `inner` is `outer` or lies under it, however each is spelled.
bool is_within(const std::filesystem::path& inner, const std::filesystem::path& outer);
// Makes the folder, and those on the way to it, unless they are there.
void make_folders(const std::filesystem::path& folder);
// Makes the names that were given in a folder survive a loss of power.
void sync_folder(const std::filesystem::path& folder);

// A hidden name in the folder of `path` that nothing else has.
std::filesystem::path temporary_beside(const std::filesystem::path& path);
bool is_temporary(const std::filesystem::path& path);

// A file that is written under a temporary name. Whatever fails, `path` holds either all that it held before or,
// after commit(), all that was written.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  ~OutputFile();

  void write(std::string_view bytes);
  // The next write goes this far from the start.
  void seek(std::size_t offset);
  // Syncs the file and gives it its name.
  void commit();
  const Descriptor& descriptor() const { return descriptor_; }

 private:
  std::filesystem::path path_, target_, temporary_;
  Descriptor descriptor_;
};

// A file of more than `limit` bytes is refused unread.
std::string read_file(const std::filesystem::path& path, std::size_t limit);

// Writes the parts, one after another, as an OutputFile.
void write_file(const std::filesystem::path& path, std::span<const std::string_view> parts);

template <std::convertible_to<std::string_view>... Parts>
void write_file(const std::filesystem::path& path, const Parts&... parts) {
  write_file(path, std::array<std::string_view, sizeof...(Parts)>{parts...});
}

}  // namespace signet::io
