#include "tasks/faces/inputs.hpp"

#include <algorithm>
#include <map>

#include "io/class_folders.hpp"
#include "io/file.hpp"
#include "io/framing.hpp"
#include "io/listing.hpp"
#include "io/medium.hpp"
#include "io/names.hpp"
#include "io/video.hpp"

namespace signet::tasks {
namespace {

namespace fs = std::filesystem;

bool holds_mostly_photos(const fs::path& source) {
  std::vector<std::string> said_when_indexed;
  std::vector<fs::path> entries;
  if (std::error_code said_on_opening; fs::is_directory(source, said_on_opening)) {
    const io::Folder tree = io::read_folder_tree(source, said_when_indexed);
    for (const io::ClassFolder& found : io::find_class_folders(tree, said_when_indexed)) {
      for (const std::string& name : found.folder->files) entries.push_back(found.folder->path / name);
      for (const io::Folder& inner : found.folder->folders) entries.push_back(inner.path);
    }
  } else {
    for (const io::Listed& entry : io::read_listing(source, io::Medium::kClips, said_when_indexed)) {
      entries.push_back(entry.path);
    }
  }
  return 2 * std::ranges::count_if(entries, io::is_still) > std::ssize(entries);
}

// One numbered series of photos of one size, and nothing else.
bool holds_frames(const fs::path& folder) {
  try {
    const io::FrameSize size = io::VideoReader(folder).size();
    std::vector<std::string> said_when_listed;
    return std::ranges::all_of(io::read_folder_tree(folder, said_when_listed).all_files(),
                               [&](const fs::path& frame) { return io::photo_size(frame) == size; });
  } catch (const io::FileError&) {
    return false;
  }
}

}  // namespace

io::Medium medium_in(std::span<const fs::path> sources) {
  const auto of_photos = std::ranges::count_if(sources, holds_mostly_photos);
  if (of_photos == 0) return io::Medium::kClips;
  if (of_photos == std::ssize(sources)) return io::Medium::kPhotos;
  throw std::invalid_argument("some of the data is photos and some is clips: give one kind, or list both in one CSV");
}

std::vector<fs::path> list_photos_and_videos(std::span<const fs::path> inputs, Observer& observer) {
  std::vector<fs::path> all;
  for (const fs::path& input : inputs) {
    std::vector<std::string> notes;
    std::error_code said_on_opening;
    const std::vector<fs::path> files =
        fs::is_directory(input, said_on_opening) ? io::read_folder_tree(input, notes).all_files() : std::vector{input};
    for (const std::string& note : notes) observer.note(note);
    if (files.empty()) throw io::FileError(input, "holds no photos or videos");
    all.append_range(files);
  }
  return all;
}

std::vector<fs::path> list_photos_and_clips(std::span<const fs::path> inputs, std::span<const std::string> classes,
                                            Observer& observer) {
  const auto is_clip = [&](const fs::path& folder) {
    const std::string name = io::in_full(folder).filename();
    return io::match_names({&name, 1}, classes).front() < 0 && holds_frames(folder);
  };
  std::vector<fs::path> all;
  std::vector<std::string> folded;
  for (const fs::path& input : inputs) {
    std::map<fs::path, bool> clips;  // of the folders that were met
    for (const fs::path& file : list_photos_and_videos({&input, 1}, observer)) {
      const fs::path folder = file.parent_path();
      const auto [known, is_new] = clips.try_emplace(folder);
      if (is_new) known->second = file != input && is_clip(folder);
      if (!known->second) {
        all.push_back(file);
      } else if (is_new) {
        folded.push_back(all.emplace_back(folder));
      }
    }
  }
  if (!folded.empty()) observer.note("Taken as clips, with one answer for all their photos: " + io::some_of(folded));
  return all;
}

}  // namespace signet::tasks
