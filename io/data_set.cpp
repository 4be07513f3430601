#include "io/data_set.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "io/class_folders.hpp"
#include "io/copies.hpp"
#include "io/csv.hpp"
#include "io/file.hpp"
#include "io/folder_tree.hpp"
#include "io/listing.hpp"
#include "io/names.hpp"
#include "io/selection.hpp"
#include "io/video/frame_source.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code ignored;  // reading the path as a file then gives the cause
  return fs::is_directory(path, ignored);
}

Part part_of_argument(const fs::path& path) {
  const fs::path named = in_full(path);
  return part_in_name((is_folder(path) ? named.filename() : named.stem()).native());
}

// Until merge_classes, a name may stand in `classes` many times.
int add_class(DataSet& data, std::string_view name) {
  if (data.classes.empty() || data.classes.back() != trimmed(name)) data.classes.emplace_back(trimmed(name));
  return static_cast<int>(data.classes.size()) - 1;
}

// Sorts the classes, and makes one of those that mean the same, with the spelling that came first.
void merge_classes(DataSet& data) {
  const std::vector<int> first_alike = match_names(data.classes, data.classes);
  std::vector<std::pair<std::string, int>> distinct;
  for (int i = 0; i < std::ssize(data.classes); ++i) {
    if (first_alike[i] == i) distinct.emplace_back(name_key(data.classes[i]), i);
  }
  std::ranges::sort(distinct, [](const auto& a, const auto& b) {
    return comes_before(a.first, b.first) || (!comes_before(b.first, a.first) && a < b);  // "01" and "1" tie
  });

  std::vector<std::string> classes;
  std::vector<int> new_label(data.classes.size());
  for (const auto& [key, first] : distinct) {
    new_label[first] = static_cast<int>(classes.size());
    classes.push_back(data.classes[first]);
  }
  for (Sample& sample : data.samples) sample.label = new_label[first_alike[sample.label]];
  data.classes = std::move(classes);
}

// Whether a list gives several labels to the files of one of these folders.
bool mixes_classes(const std::vector<Listed>& list, const std::set<fs::path>& folders) {
  std::map<fs::path, std::string> labels;
  return std::ranges::any_of(list, [&](const Listed& entry) {
    const fs::path folder = entry.path.parent_path().lexically_normal();
    return folders.contains(folder) && labels.try_emplace(folder, entry.label).first->second != entry.label;
  });
}

// ChaLearn's 001/ and WLASL's videos/ are no classes. Their lists lie above them, at most just outside `path`.
void refuse_folders_of_listed_set(const fs::path& path, const std::vector<ClassFolder>& classes) {
  const fs::path top = in_full(path);
  std::set<fs::path> folders, above{top.parent_path()};
  for (const ClassFolder& found : classes) {
    fs::path folder = *folders.insert(in_full(found.folder->path)).first;
    while (folder.native().size() > top.native().size()) above.insert(folder = folder.parent_path());
  }
  std::vector<std::string> lists;
  for (const fs::path& folder : above) {
    for (const auto& [file, list] : published_lists_in(folder)) {
      if (mixes_classes(list, folders)) lists.push_back(file);
    }
  }
  if (lists.empty()) return;
  throw FileError(path, fmt::format("has its classes in lists, not in the names of its folders: in its place, name the "
                                    "lists that you want of {}",
                                    fmt::join(lists, ", ")));
}

std::vector<Listed> list_folder(const fs::path& path, Medium medium, std::vector<std::string>& notes) {
  Folder tree = read_folder_tree(path, notes);
  if (medium == Medium::kClips) fold_frames(tree, notes);
  drop_copied_folders(tree, part_of_argument(path), notes);
  const std::vector<ClassFolder> classes = find_class_folders(tree, notes);
  if (classes.empty()) {
    throw FileError(path,
                    fmt::format("has no class folders with {}. If a CSV file holds the labels, name that file instead",
                                medium == Medium::kClips ? "clips in them, such as a/1.mp4 and b/1/frame1.jpg"
                                                         : "photos in them, such as a/1.jpg and b/1.jpg"));
  }
  if (medium == Medium::kClips) refuse_folders_of_listed_set(path, classes);
  std::vector<Listed> samples;
  for (const auto& [folder, part, has_rivals] : classes) {
    if (!is_utf8(folder->name())) throw FileError(folder->path, "has a name that is not UTF-8: rename it");
    for (fs::path& file : folder->all_files()) {
      std::string rivals = has_rivals ? file.lexically_relative(folder->path).parent_path() : "";
      samples.push_back(
          {.path = std::move(file), .label = folder->name(), .part = part, .rival_folders = std::move(rivals)});
    }
  }
  if (medium == Medium::kClips) follow_class_table(path, samples, notes);
  return samples;
}

// Where a sample was named: in a folder, or on a line of a list.
struct Origin {
  const fs::path* argument = nullptr;
  std::size_t line = 0;

  std::string text() const {
    return line == 0 ? argument->native() : fmt::format("line {} of {}", line, argument->native());
  }
};

void refuse_two_labels(const DataSet& data, const std::vector<Origin>& origins) {
  const fs::path here = fs::current_path();
  std::unordered_map<std::string, std::size_t> first_with_path;
  for (std::size_t i = 0; i < data.samples.size(); ++i) {
    const Sample& sample = data.samples[i];
    const std::string name = to_string((here / sample.path).lexically_normal(), sample.span);
    const std::size_t first = first_with_path.try_emplace(name, i).first->second;
    if (data.samples[first].label == sample.label) continue;
    throw FileError(to_string(sample.path, sample.span),
                    fmt::format("is labelled '{}' by {} and '{}' by {}: keep one of the two",
                                data.classes[data.samples[first].label], origins[first].text(),
                                data.classes[sample.label], origins[i].text()));
  }
}

}  // namespace

std::string_view name_of(Part part) {
  constexpr std::string_view kNames[] = {"", "train", "val", "test"};
  return kNames[std::to_underlying(part)];
}

Part part_named(std::string_view name) {
  const std::string key = name_key(name);
  if (key == "train" || key == "training") return Part::kTrain;
  if (key == "val" || key == "valid" || key == "validation" || key == "dev") return Part::kVal;
  return key == "test" || key == "testing" ? Part::kTest : Part::kUnassigned;
}

std::string to_string(const fs::path& path, Span span) {
  if (span == Span{}) return path;
  if (span.end == Span{}.end) return fmt::format("{} (from {} s)", path.native(), span.start);
  return fmt::format("{} ({} to {} s)", path.native(), span.start, span.end);
}

std::vector<Sample> unlabelled(std::span<const fs::path> paths) {
  std::vector<Sample> samples;
  samples.reserve(paths.size());
  for (const fs::path& path : paths) samples.push_back({path});
  return samples;
}

DataSet index_data(std::span<const fs::path> sources, Medium medium) {
  DataSet data;
  std::vector<Part> parts(sources.size());
  std::ranges::transform(sources, parts.begin(), part_of_argument);
  std::vector<fs::path> named(sources.size());
  std::ranges::transform(sources, named.begin(), in_full);
  keep_if_parts_of_one_set(parts, named, data.notes);
  std::vector<Origin> origins;
  int parts_source = -1;
  for (int i = 0; i < std::ssize(sources); ++i) {
    if (parts[i] != Part::kUnassigned && parts_source < 0) parts_source = i;
    const int source = parts[i] == Part::kUnassigned ? i : parts_source;
    const auto list = is_folder(sources[i]) ? list_folder : read_listing;
    for (Listed& entry : list(sources[i], medium, data.notes)) {
      const Part part = entry.part == Part::kUnassigned ? parts[i] : entry.part;
      if (entry.path.empty()) {
        data.absent.push_back({std::move(entry.label), source, part});
        continue;
      }
      data.samples.push_back({std::move(entry.path), add_class(data, entry.label), std::move(entry.signer), source,
                              part, 0, std::move(entry.rival_folders), entry.span});
      origins.push_back({&sources[i], entry.line});
    }
  }
  merge_classes(data);
  refuse_two_labels(data, origins);
  merge_signers(data);
  if (medium == Medium::kClips) drop_extracted_frames(data);
  drop_copies_within_classes(data);
  return data;
}

std::vector<fs::path> list_photos(std::span<const fs::path> inputs) {
  std::vector<fs::path> photos;
  for (const fs::path& input : inputs) {
    std::vector<std::string> notes;
    std::vector<fs::path> files = is_folder(input) ? read_folder_tree(input, notes).all_files() : std::vector{input};
    if (files.empty()) throw FileError(input, "holds no photos");
    std::ranges::move(files, std::back_inserter(photos));
  }
  return photos;
}

void drop_samples(DataSet& data, std::span<const std::size_t> positions) {
  std::vector<bool> dropped(data.samples.size());
  for (const std::size_t position : positions) dropped.at(position) = true;

  std::vector<Sample> samples;
  std::vector<bool> used(data.classes.size());
  for (std::size_t i = 0; i < data.samples.size(); ++i) {
    if (dropped[i]) continue;
    used[data.samples[i].label] = true;
    samples.push_back(std::move(data.samples[i]));
  }

  std::vector<std::string> classes;
  std::vector<int> new_label;
  for (std::size_t label = 0; label < data.classes.size(); ++label) {
    new_label.push_back(static_cast<int>(classes.size()));
    if (used[label]) classes.push_back(std::move(data.classes[label]));
  }
  for (Sample& sample : samples) sample.label = new_label[sample.label];
  data.classes = std::move(classes);
  data.samples = std::move(samples);
}

// Paths are absolute, so that the file can be moved. A file's own name is kept even if it is a link.
void write_split_csv(const fs::path& path, const DataSet& data) {
  const bool has_spans = std::ranges::any_of(data.samples, [](const Sample& sample) { return sample.span != Span{}; });
  const auto row = [&](std::vector<std::string> cells) {
    cells.resize(has_spans ? 6 : 4);
    return csv_row(cells);
  };
  std::string text = row({"path", "label", "signer", "split", "start", "end"});
  std::unordered_map<std::string, fs::path> real_folders;
  for (const Sample& sample : data.samples) {
    const auto [folder, is_new] = real_folders.try_emplace(sample.path.parent_path());
    if (is_new) folder->second = fs::weakly_canonical(fs::absolute(sample.path).parent_path());
    const auto [start, end] = sample.span;
    text += row({folder->second / sample.path.filename(), data.classes[sample.label], sample.signer,
                 std::string(name_of(sample.part)), fmt::format("{}", start),
                 end == Span{}.end ? "" : fmt::format("{}", end)});
  }
  write_file(path, text);
}

}  // namespace signet::io
