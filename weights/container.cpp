#include "weights/container.hpp"

#include <algorithm>
#include <cstring>
#include <string>

#include "io/file.hpp"
#include "io/names.hpp"

namespace signet::weights {
namespace {

using namespace std::string_view_literals;

// Darknet has no magic number, only its version: three small int32, such as 0, 2, 5.
bool starts_like_darknet(std::string_view start) {
  std::uint32_t version[3] = {};
  if (start.size() < sizeof version) return false;
  std::memcpy(version, start.data(), sizeof version);
  return std::ranges::max(version) < 10 && version[0] + version[1] > 0;
}

}  // namespace

Container container_of(const std::filesystem::path& path) {
  io::InputFile file(path);
  std::string start(std::min<std::size_t>(file.size(), 64), '\0');
  file.read(start.data(), start.size());

  // First, because the header's length before it can look like any other beginning.
  if (start.size() > 8 && start.substr(4, 5) == "\0\0\0\0{"sv) return Container::kSafetensors;
  if (start.starts_with("\x89HDF\r\n\x1A\n")) return Container::kHdf5;
  if (start.starts_with("PK\x03\x04")) return Container::kZip;
  if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) return Container::kPickle;
  if (starts_like_darknet(start)) return Container::kDarknet;

  if (start.empty()) throw io::FileError(path, "is empty");
  if (start.starts_with("version https://git-lfs")) {
    throw io::FileError(path, "is only a Git LFS pointer: fetch the weights with `git lfs pull`");
  }
  if (io::trimmed(start).starts_with('<')) throw io::FileError(path, "is a web page, not weights: the download failed");
  throw io::FileError(path, "holds no weights: offset 0 starts no safetensors, PyTorch, Keras or Darknet file");
}

}  // namespace signet::weights
