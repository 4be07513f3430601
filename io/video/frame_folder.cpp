// Folders of frames, and how they are told from folders of videos.

#include <algorithm>

#include "io/folder_tree.hpp"
#include "io/names.hpp"
#include "io/video/frame_source.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;

bool is_named_as_photo(const fs::path& name) {
  constexpr std::string_view kExtensions[] = {".avif", ".bmp", ".heic", ".jfif", ".jpe",  ".jpeg", ".jpg",
                                              ".pgm",  ".png", ".ppm",  ".tif",  ".tiff", ".webp"};
  return std::ranges::find(kExtensions, name_key(name.extension().native())) != std::end(kExtensions);
}

bool holds_only_frames(const Folder& folder) {
  return folder.folders.empty() && !folder.files.empty() && std::ranges::all_of(folder.files, is_named_as_photo);
}

class FrameFolder final : public FrameSource {
 public:
  FrameFolder(const fs::path& path, double rate) : path_(path), rate_(rate) {
    std::vector<std::string> notes;
    for (std::string& name : read_folder_tree(path, notes).files) frames_.emplace_back(natural_key(name), name);
    if (frames_.size() < 2) throw std::runtime_error(frames_.empty() ? "holds no frames" : kOneFrame);
    std::ranges::sort(frames_);
  }

  std::vector<double> times() const override {
    std::vector<double> times(frames_.size());
    for (int i = 0; i < std::ssize(times); ++i) times[i] = i / rate_;
    return times;
  }

  FrameSize start(std::span<const int> picks) override {
    load(picks.front());
    return {photo_.width, photo_.height};
  }

  double read(int pick, FrameSize size, std::span<std::uint8_t> rgb) override {
    load(pick);
    resize(photo_, size.width, size.height, rgb);
    return pick / rate_;
  }

 private:
  void load(int pick) {
    if (pick != loaded_) photo_ = read_photo(path_ / frames_[pick].second);
    loaded_ = pick;
  }

  fs::path path_;
  double rate_;
  std::vector<std::pair<std::string, std::string>> frames_;  // the key to sort by, and the name
  int loaded_ = -1;
  Photo photo_;
};

void gather_clips(const Folder& folder, std::vector<fs::path>& clips, std::vector<std::string>& photos) {
  if (holds_only_frames(folder)) return clips.push_back(folder.path);
  for (const std::string& name : folder.files) {
    if (is_named_as_photo(name)) {
      photos.push_back(folder.path / name);
    } else {
      clips.push_back(folder.path / name);
    }
  }
  for (const Folder& inner : folder.folders) gather_clips(inner, clips, photos);
}

}  // namespace

std::unique_ptr<FrameSource> open_frame_folder(const fs::path& path, double rate) {
  return std::make_unique<FrameFolder>(path, rate);
}

std::vector<fs::path> list_clips(const fs::path& root, std::vector<std::string>& notes) {
  std::vector<fs::path> clips;
  std::vector<std::string> photos;
  gather_clips(read_folder_tree(root, notes), clips, photos);
  if (!photos.empty()) notes.push_back("Skipped as photos that lie beside videos or folders: " + some_of(photos));
  return clips;
}

}  // namespace signet::io
