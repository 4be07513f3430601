#include "io/data_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <iterator>
#include <unordered_map>

#include "io/class_folders.hpp"
#include "io/copies.hpp"
#include "io/csv.hpp"
#include "io/file.hpp"
#include "io/folder_tree.hpp"
#include "io/names.hpp"
#include "io/selection.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code ignored;  // reading the path as a file then gives the cause
  return fs::is_directory(path, ignored);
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

void add_folder(DataSet& data, const fs::path& path, int source, Part part_of_all) {
  const Folder tree = read_folder_tree(path, data.notes);
  const std::vector<ClassFolder> classes = find_class_folders(tree, data.notes);
  if (classes.empty()) {
    throw FileError(path,
                    "has no class folders with photos in them, such as a/1.jpg and b/1.jpg. "
                    "If a CSV file holds the labels, name that file instead");
  }
  for (const auto& [folder, part] : classes) {
    if (!is_utf8(folder->name())) throw FileError(folder->path, "has a name that is not UTF-8: rename it");
    const int label = add_class(data, folder->name());
    for (fs::path& file : folder->all_files()) {
      data.samples.push_back({std::move(file), label, "", source, part == Part::kUnassigned ? part_of_all : part});
    }
  }
}

// A backslash is Windows' separator, unless a file really has one in its name.
fs::path resolve(const fs::path& folder, std::string cell) {
  std::error_code ignored;
  if (cell.find('\\') != std::string::npos && !fs::exists(folder / cell, ignored))
    std::ranges::replace(cell, '\\', '/');
  return folder / cell;
}

void add_csv(DataSet& data, const fs::path& path, int source) {
  const std::vector<CsvRow> rows = read_csv(path, {"path", "label"}, {"signer", "split"});
  if (rows.empty()) throw FileError(path, "has no rows under its header");
  const fs::path folder = path.parent_path();
  for (const auto& [line, cells] : rows) {
    const std::string& file = cells[0];
    const std::string_view label = trimmed(cells[1]), signer = trimmed(cells[2]), split = trimmed(cells[3]);
    const Part part = part_named(split);
    if (file.empty()) throw FileError(path, line, "has no path");
    if (file.size() > PATH_MAX) throw FileError(path, line, "has a path that is too long");
    if (label.empty()) throw FileError(path, line, fmt::format("has no label for '{}'", file));
    if (!is_utf8(label) || !is_utf8(signer)) throw FileError(path, line, "is not UTF-8: save it as \"CSV UTF-8\"");
    if (part == Part::kUnassigned && !split.empty()) {
      throw FileError(path, line, fmt::format("the split '{}' is none of train, val and test", split));
    }
    data.samples.push_back({resolve(folder, file), add_class(data, label), std::string(signer), source, part});
  }
}

// Sets given as "signs/train signs/val" are the parts of one set. A lone "signs/test" is just a set.
std::vector<Part> parts_by_name(std::span<const fs::path> sources) {
  std::vector<Part> parts;
  for (const fs::path& source : sources) parts.push_back(part_named((source / "").parent_path().filename().native()));
  if (std::ranges::count(parts, Part::kTrain) == 0 || std::ranges::max(parts) == Part::kTrain) {
    std::ranges::fill(parts, Part::kUnassigned);
  }
  return parts;
}

}  // namespace

std::string_view name_of(Part part) {
  constexpr std::string_view kNames[] = {"", "train", "val", "test"};
  return kNames[static_cast<int>(part)];
}

Part part_named(std::string_view name) {
  const std::string key = name_key(name);
  if (key == "train" || key == "training") return Part::kTrain;
  if (key == "val" || key == "valid" || key == "validation") return Part::kVal;
  return key == "test" || key == "testing" ? Part::kTest : Part::kUnassigned;
}

DataSet index_data(std::span<const fs::path> sources) {
  DataSet data;
  const std::vector<Part> parts = parts_by_name(sources);
  int parts_source = -1;
  for (int source = 0; source < std::ssize(sources); ++source) {
    if (!is_folder(sources[source])) {
      add_csv(data, sources[source], source);
    } else if (parts[source] == Part::kUnassigned) {
      add_folder(data, sources[source], source, Part::kUnassigned);
    } else {
      if (parts_source < 0) parts_source = source;
      add_folder(data, sources[source], parts_source, parts[source]);
    }
  }
  merge_classes(data);
  merge_signers(data);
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
  std::string text = csv_row({"path", "label", "signer", "split"});
  std::unordered_map<std::string, fs::path> real_folders;
  for (const Sample& sample : data.samples) {
    const auto [folder, is_new] = real_folders.try_emplace(sample.path.parent_path());
    if (is_new) folder->second = fs::weakly_canonical(fs::absolute(sample.path).parent_path());
    text += csv_row({folder->second / sample.path.filename(), data.classes[sample.label], sample.signer,
                     std::string(name_of(sample.part))});
  }
  write_file(path, text);
}

}  // namespace signet::io
