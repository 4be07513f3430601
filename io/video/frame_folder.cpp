// Folders of frames, and how they are told from folders of videos.

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "io/file.hpp"
#include "io/folder_tree.hpp"
#include "io/names.hpp"
#include "io/video/frame_order.hpp"
#include "io/video/frame_source.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;

// The largest set of photos whose names differ only in their digits, sorted.
std::vector<std::string> longest_series(const Folder& folder) {
  std::map<std::string, std::vector<std::string>> series;
  for (const std::string& name : folder.files) {
    std::string key = name_key(name);
    std::erase_if(key, [](char letter) { return letter >= '0' && letter <= '9'; });
    if (is_named_as_photo(name)) series[key].push_back(name);
  }
  if (series.empty()) return {};
  return std::ranges::max_element(series, {}, [](const auto& entry) { return entry.second.size(); })->second;
}

std::ptrdiff_t count_photos(const Folder& folder) { return std::ranges::count_if(folder.files, is_named_as_photo); }

std::ptrdiff_t count_others(const Folder& folder) {
  return std::ssize(folder.folders) + std::ssize(folder.files) - count_photos(folder);
}

// As take1.jpg and take1_2.jpg are after take1.mp4, and take12.jpg is not.
std::ptrdiff_t count_photos_named_after_clips(const Folder& folder) {
  std::set<std::string> clips;
  for (const Folder& inner : folder.folders) clips.insert(inner.name());
  for (const fs::path name : folder.files) {
    if (!is_named_as_photo(name)) clips.insert(name.stem());
  }
  return std::ranges::count_if(folder.files, [&](const std::string& name) {
    for (std::size_t end = 1; end < name.size(); ++end) {
      if (std::isalnum(static_cast<unsigned char>(name[end])) == 0 && clips.contains(name.substr(0, end))) {
        return is_named_as_photo(name);
      }
    }
    return false;
  });
}

bool is_meant_as_frames(const Folder& folder) {
  return std::ssize(longest_series(folder)) > count_others(folder) && !has_thumbnails(folder);
}

class FrameFolder final : public FrameSource {
 public:
  FrameFolder(const fs::path& path, double rate, const Sizing& sizing)
      : path_(path), rate_(rate), sizing_(sizing), frames_(frames_in(path)) {
    if (frames_.size() < 2) throw std::runtime_error(kOneFrame);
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
    if (sizing_.apply_to({photo_.width, photo_.height}) != size) {
      throw FileError(path_ / frames_[pick],
                      fmt::format("has {}x{} pixels, unlike the frames before it", photo_.width, photo_.height));
    }
    resize(photo_, size.width, size.height, rgb);
    return pick / rate_;
  }

 private:
  void load(int pick) {
    if (pick != loaded_) photo_ = read_photo(path_ / frames_[pick]);
    loaded_ = pick;
  }

  fs::path path_;
  double rate_;
  Sizing sizing_;
  std::vector<std::string> frames_;
  int loaded_ = -1;
  Photo photo_;
};

void fold(Folder& folder, std::vector<std::string>& photos) {
  std::vector<std::string> clips;
  std::vector<Folder> others;
  for (std::string& name : folder.files) {
    if (is_named_as_photo(name)) {
      photos.push_back(folder.path / name);
    } else {
      clips.push_back(std::move(name));
    }
  }
  for (Folder& inner : folder.folders) {
    if (is_meant_as_frames(inner)) {
      clips.push_back(inner.name());
      continue;
    }
    fold(inner, photos);
    if (!inner.files.empty() || !inner.folders.empty()) others.push_back(std::move(inner));
  }
  std::ranges::sort(clips);
  folder.files = std::move(clips);
  folder.folders = std::move(others);
}

}  // namespace

std::vector<std::string> frames_in(const fs::path& path) {
  std::vector<std::string> notes, strays;
  const Folder folder = read_folder_tree(path, notes);
  const std::vector<std::string> frames = longest_series(folder);
  if (frames.empty()) throw std::runtime_error("holds no frames");
  std::ranges::set_difference(folder.files, frames, std::back_inserter(strays));
  for (const Folder& inner : folder.folders) strays.push_back(inner.name());
  if (!strays.empty()) {
    throw std::runtime_error(
        fmt::format("holds frames such as {}, but also {}: a clip's folder must hold one numbered series alone",
                    frames.front(), some_of(strays)));
  }
  return in_playing_order(frames);
}

// A lone video may also be a preview of frames, or their source, so then both signs are needed.
bool has_thumbnails(const Folder& folder) {
  constexpr int kMostThumbnails = 5;  // of a clip
  const auto clips = count_others(folder), photos = count_photos(folder);
  if (clips == 0 || photos == 0) return false;
  const bool are_few = photos <= kMostThumbnails * clips;
  const bool are_named_so = 2 * count_photos_named_after_clips(folder) > photos;
  return clips > 1 ? are_few || are_named_so : are_few && are_named_so;
}

std::unique_ptr<FrameSource> open_frame_folder(const fs::path& path, double rate, const Sizing& sizing) {
  return std::make_unique<FrameFolder>(path, rate, sizing);
}

void fold_frames(Folder& root, std::vector<std::string>& notes) {
  std::vector<std::string> photos;
  fold(root, photos);
  if (!photos.empty()) notes.push_back("Skipped as photos that lie beside videos or folders: " + some_of(photos));
}

std::vector<fs::path> list_clips(const fs::path& root, std::vector<std::string>& notes) {
  Folder tree = read_folder_tree(root, notes);
  if (is_meant_as_frames(tree)) return {tree.path};
  fold_frames(tree, notes);
  return tree.all_files();
}

}  // namespace signet::io
