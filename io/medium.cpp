#include "io/medium.hpp"

#include <algorithm>

#include "io/file.hpp"
#include "io/listing.hpp"
#include "io/photo_header.hpp"
#include "io/video/frame_source.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;

void gather_samples(const Folder& folder, std::vector<fs::path>& files) {
  const bool skips_photos = has_thumbnails(folder);
  for (const std::string& name : folder.files) {
    if (!skips_photos || !is_named_as_photo(name)) files.push_back(folder.path / name);
  }
  for (const Folder& inner : folder.folders) gather_samples(inner, files);
}

bool plays(const fs::path& path) {
  try {
    return VideoReader(path, {}, {}, 1).count() > 1;
  } catch (const FileError&) {
    return false;
  }
}

}  // namespace

bool is_still(const fs::path& path) {
  constexpr std::size_t kHeaderBytes = 4096;
  if (is_named_as_photo(path)) return true;
  try {
    InputFile file(path);
    std::string start(std::min(file.size(), kHeaderBytes), ' ');
    file.read(start.data(), start.size());
    return read_photo_header(start).format != PhotoFormat::kUnknown && !plays(path);
  } catch (const FileError&) {
    return false;  // it is named when the set is read
  }
}

Medium usual_medium(const fs::path& source) {
  std::vector<std::string> notes;
  std::vector<fs::path> files;
  if (fs::is_directory(source)) {
    gather_samples(read_folder_tree(source, notes), files);
  } else {
    for (const Listed& entry : read_listing(source, Medium::kClips, notes)) files.push_back(entry.path);
  }
  constexpr std::size_t kMostOpened = 101;
  const std::size_t count = std::min(files.size(), kMostOpened);
  std::size_t stills = 0;
  for (std::size_t i = 0; i < count; ++i) stills += is_still(files[i * files.size() / count]) ? 1 : 0;
  return 2 * stills >= count ? Medium::kPhotos : Medium::kClips;
}

}  // namespace signet::io
