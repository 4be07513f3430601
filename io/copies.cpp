#include "io/copies.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "io/class_folders.hpp"
#include "io/content_hash.hpp"
#include "io/file.hpp"
#include "io/lines.hpp"
#include "io/names.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;

// Returns what `find` does, or `otherwise` if it throws. Such a file is named later, when it is decoded.
template <class Value, class Find>
Value unless_unreadable(const Find& find, Value otherwise) {
  try {
    return find();
  } catch (const std::exception&) {
    return otherwise;
  }
}

// A text for each path that only its copies share. Only a file that shares its size with another is read, and one
// that is empty or cannot be read has no copies.
std::vector<std::string> contents_of(const std::vector<std::string>& paths) {
  std::vector<std::uintmax_t> sizes(paths.size());
#pragma omp parallel for schedule(dynamic, 64)
  for (std::size_t i = 0; i < paths.size(); ++i) {
    sizes[i] = unless_unreadable([&] { return content_bytes(paths[i]); }, std::uintmax_t{0});
  }
  std::unordered_map<std::uintmax_t, int> files_of_size;
  for (const std::uintmax_t size : sizes) ++files_of_size[size];

  std::vector<std::string> contents(paths.size());
#pragma omp parallel for schedule(dynamic, 16)
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const bool may_have_copy = sizes[i] > 0 && files_of_size.at(sizes[i]) > 1;
    contents[i] = unless_unreadable([&] { return may_have_copy ? hash_content(paths[i]).text() : paths[i]; }, paths[i]);
  }
  return contents;
}

// Clips from one video are twins only if they are the same stretch of it.
void mark_twins(std::vector<Sample>& samples) {
  std::vector<std::string> paths;
  std::unordered_map<std::string, std::size_t> position;
  for (const Sample& sample : samples) {
    if (position.try_emplace(sample.path, paths.size()).second) paths.push_back(sample.path);
  }
  const std::vector<std::string> contents = contents_of(paths);
  std::unordered_map<std::string, int> first_alike;
  for (int i = 0; i < std::ssize(samples); ++i) {
    const std::string& content = contents[position.at(samples[i].path)];
    const int first = first_alike.try_emplace(to_string(content, samples[i].span), i).first->second;
    if (first != i) samples[i].twins = samples[first].twins = first + 1;
  }
}

// A folder with files, and what a copy of it would share: its part and its name.
struct Place {
  const Folder* folder = nullptr;
  int depth = 0;
  std::pair<Part, std::string> role;
};

// The name of a set's own folder does not count, since it is what differs between "signs" and "signs (1)".
void gather_places(const Folder& folder, int depth, Part part, std::vector<Place>& places) {
  if (const Part named = part_in_name(folder.name()); named != Part::kUnassigned) part = named;
  if (!folder.files.empty()) {
    places.push_back({&folder, depth, {part, folder.holds_mostly_folders() ? "" : name_key(folder.name())}});
  }
  for (const Folder& inner : folder.folders) gather_places(inner, depth + 1, part, places);
}

// Paths of folders: those whose own files are all copies, and those in which the originals are.
struct Repeats {
  std::unordered_set<std::string> copies, originals;
};

// `places` have one role, and the first to hold a file has the original.
void find_repeats(const std::vector<Place>& places, Repeats& repeats) {
  std::vector<Sample> files;
  for (const Place& place : places) {
    for (const std::string& name : place.folder->files) files.push_back({place.folder->path / name});
  }
  mark_twins(files);
  std::unordered_map<int, const Folder*> homes;
  auto file = files.begin();
  for (const Place& place : places) {
    std::unordered_set<const Folder*> sources;
    for (const auto end = file + std::ssize(place.folder->files); file != end; ++file) {
      sources.insert(file->twins == 0 ? place.folder : homes.try_emplace(file->twins, place.folder).first->second);
    }
    if (sources.contains(place.folder)) continue;
    repeats.copies.insert(place.folder->path);
    // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): they go into a set
    for (const Folder* source : sources) repeats.originals.insert(source->path);
  }
}

bool is_copy(const Folder& folder, const Repeats& repeats) {
  return (folder.files.empty() || repeats.copies.contains(folder.path)) &&
         std::ranges::all_of(folder.folders, [&](const Folder& inner) { return is_copy(inner, repeats); });
}

bool holds_original(const Folder& folder, const Repeats& repeats) {
  return repeats.originals.contains(folder.path) ||
         std::ranges::any_of(folder.folders, [&](const Folder& inner) { return holds_original(inner, repeats); });
}

// A backup that has files of its own stays whole, for check_labels to refuse. Thinned, it would pass for a class.
void prune(Folder& folder, const Repeats& repeats, std::vector<std::string>& dropped) {
  if (!holds_original(folder, repeats)) return;
  std::vector<Folder> kept;
  for (Folder& inner : folder.folders) {
    if (is_copy(inner, repeats)) {
      dropped.push_back(inner.path);
    } else {
      prune(kept.emplace_back(std::move(inner)), repeats, dropped);
    }
  }
  folder.folders = std::move(kept);
}

// The original usually has the shorter path: not "Copy of a.jpg", "a (1).jpg" or "backup/a.jpg".
bool is_better_to_keep(const Sample& a, const Sample& b) {
  if (a.part != b.part) return a.part > b.part;
  return std::tuple(a.source, a.path.native().size()) < std::tuple(b.source, b.path.native().size());
}

std::string both(const Sample& copy, const Sample& original) {
  return fmt::format("{} (the same as {})", to_string(copy.path, copy.span), to_string(original.path, original.span));
}

// The same for a/take1, a/take1_frames, a/frames/take1 and a/videos/take1.
std::string recording_at(const fs::path& path) {
  constexpr std::string_view kForms[] = {"frame", "frames", "video", "videos"};
  const std::string key = name_key(path.lexically_normal().native());
  std::string words;
  for (const std::string_view word : split(key, "/_-. ")) {
    if (!std::ranges::contains(kForms, word)) words.append(word).push_back('/');
  }
  return words;
}

}  // namespace

void drop_copied_folders(Folder& root, Part part, std::vector<std::string>& notes) {
  std::vector<Place> places;
  gather_places(root, 0, part, places);
  const auto rank = [](const Place& place) {
    return std::tuple(place.depth, place.folder->path.native().size(), std::string_view(place.folder->path.native()));
  };
  std::map<std::pair<Part, std::string>, std::vector<Place>> by_role;
  for (const Place& place : places) by_role[place.role].push_back(place);

  Repeats repeats;
  for (auto& [role, alike] : by_role) {
    std::ranges::sort(alike, {}, rank);
    if (alike.size() > 1) find_repeats(alike, repeats);
  }
  std::vector<std::string> dropped;
  prune(root, repeats, dropped);
  if (!dropped.empty()) notes.push_back("Left out as a second copy of other folders: " + some_of(dropped));
}

void drop_copies_within_classes(DataSet& data) {
  mark_twins(data.samples);
  std::map<std::pair<int, int>, Sample*> kept;  // for each set of twins and class
  for (Sample& sample : data.samples) {
    if (sample.twins == 0) continue;
    Sample*& best = kept[{sample.twins, sample.label}];
    if (best == nullptr || is_better_to_keep(sample, *best)) best = &sample;
  }

  std::vector<std::size_t> dropped;
  std::vector<std::string> copies, conflicts;
  for (std::size_t i = 0; i < data.samples.size(); ++i) {
    const Sample& sample = data.samples[i];
    if (sample.twins == 0) continue;
    Sample& best = *kept.at({sample.twins, sample.label});
    const Sample& in_first_class = *kept.lower_bound({sample.twins, 0})->second;
    if (&sample != &best) {
      if (best.signer.empty()) best.signer = sample.signer;
      dropped.push_back(i);
      copies.push_back(both(sample, best));
      data.copies.push_back({sample, best, data.classes[sample.label]});
    } else if (&sample != &in_first_class) {
      conflicts.push_back(both(sample, in_first_class));
    }
  }
  if (!copies.empty()) data.notes.push_back("Left out as exact copies: " + some_of(copies, 1));
  if (!conflicts.empty()) data.notes.push_back("Filed under more than one class: " + some_of(conflicts, 1));
  drop_samples(data, dropped);
}

void drop_extracted_frames(DataSet& data) {
  const fs::path here = fs::current_path();
  const auto key_of = [&](const Sample& sample, const fs::path& path) {
    return std::tuple(to_string(recording_at(here / path), sample.span), sample.label, sample.signer);
  };
  std::set<std::tuple<std::string, int, std::string>> videos;
  std::vector<std::size_t> dropped;
  for (std::size_t i = 0; i < data.samples.size(); ++i) {
    const Sample& sample = data.samples[i];
    if (std::error_code said_on_opening; fs::is_directory(sample.path, said_on_opening)) {
      dropped.push_back(i);
    } else {
      videos.insert({key_of(sample, sample.path), key_of(sample, fs::path(sample.path).replace_extension())});
    }
  }
  std::erase_if(dropped,
                [&](std::size_t i) { return !videos.contains(key_of(data.samples[i], data.samples[i].path)); });
  if (dropped.empty()) return;
  std::vector<std::string> folders;
  folders.reserve(dropped.size());
  for (const std::size_t i : dropped) folders.push_back(data.samples[i].path);
  data.notes.push_back("Left out as the frames of videos of the same name: " + some_of(folders));
  drop_samples(data, dropped);
}

VideoNames name_cut_videos(std::span<const Sample> samples) {
  const auto is_cut = [](const Sample& sample) { return sample.span != Span{}; };
  if (std::ranges::none_of(samples, is_cut)) return {};
  std::map<std::string, std::vector<const Sample*>> clips_of_file;
  for (const Sample& sample : samples) clips_of_file[real_path(sample.path)].push_back(&sample);
  const std::vector<std::string> contents =
      contents_of(clips_of_file | std::views::keys | std::ranges::to<std::vector>());
  std::map<std::string, std::vector<const Sample*>> clips_of_video;
  for (std::size_t i = 0; const auto& [file, clips] : clips_of_file) clips_of_video[contents[i++]].append_range(clips);

  VideoNames names;
  for (const auto& [content, clips] : clips_of_video) {
    if (std::ranges::none_of(clips, [&](const Sample* clip) { return is_cut(*clip); })) continue;
    const std::string first = std::ranges::min(clips)->path.lexically_normal();
    for (const Sample* clip : clips) names[clip->path] = first;
  }
  return names;
}

void drop_copies_across_parts(DataSet& data) {
  std::unordered_map<int, Part> home;
  for (const Sample& sample : data.samples) home[sample.twins] = std::max(home[sample.twins], sample.part);

  std::vector<std::size_t> dropped;
  std::vector<std::string> copies;
  for (std::size_t i = 0; i < data.samples.size(); ++i) {
    const Sample& sample = data.samples[i];
    if (sample.twins == 0 || sample.part == home[sample.twins]) continue;
    dropped.push_back(i);
    copies.push_back(sample.path);
  }
  if (!copies.empty()) data.notes.push_back("Left out as exact copies of held-out files: " + some_of(copies));
  drop_samples(data, dropped);
}

}  // namespace signet::io
