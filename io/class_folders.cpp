#include "io/class_folders.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "io/lines.hpp"
#include "io/names.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;
using Notes = std::vector<std::string>;

void note_loose_files(const Folder& folder, Notes& notes) {
  if (folder.files.empty()) return;
  notes.push_back(
      fmt::format("Left out of {}, as they are in no class folder: {}", folder.path.native(), some_of(folder.files)));
}

// "train" and "test" are also words that people sign, and Val and Dev are people, so a name alone does not make a part.
bool are_parts(const std::vector<Folder>& folders) {
  std::multiset<Part> parts;
  std::size_t others = 0;
  for (const Folder& folder : folders) {
    const Part part = part_in_name(folder.name());
    if (part == Part::kUnassigned) {
      ++others;
    } else if (folder.holds_mostly_folders()) {
      parts.insert(part);
    }
  }
  if (parts.empty()) return others == 0 && folders.size() > 1;
  return others <= parts.size() || (parts.contains(Part::kTrain) && parts.contains(Part::kVal));
}

// Whether folders that pass for parts may as well be classes or signers, like those beside them: bus/ann/ and
// train/ann/. That is so if others hold folders of the same names, or beside a lone part any folders, unless a train
// and a val part outnumber them.
bool have_peers(const std::vector<Folder>& folders) {
  std::multiset<Part> parts;
  std::set<std::string> inner_names;
  for (const Folder& folder : folders) {
    const Part part = part_in_name(folder.name());
    if (part == Part::kUnassigned) continue;
    parts.insert(part);
    for (const Folder& inner : folder.folders) inner_names.insert(name_key(inner.name()));
  }
  const auto recurs = [&](const Folder& inner) { return inner_names.contains(name_key(inner.name())); };
  const auto peers = std::ranges::count_if(folders, [&](const Folder& folder) {
    return part_in_name(folder.name()) == Part::kUnassigned && folder.holds_mostly_folders() &&
           (parts.size() == 1 || std::ranges::any_of(folder.folders, recurs));
  });
  return peers >= (parts.contains(Part::kTrain) && parts.contains(Part::kVal) ? std::ssize(parts) : 1);
}

// As "Val", "Ravi Dev" and "test_user" may, but not "test", "asl_val" or "val_images". The name stands for a part.
bool may_name_a_person(const std::string& name) {
  constexpr std::string_view kWordsForData[] = {"clips",  "data", "dataset", "images",
                                                "photos", "set",  "split",   "videos"};
  const std::string key = name_key(name);
  const std::string_view last = split(key, "_- ").back();
  return key == "val" || last == "dev" ||
         (part_named(last) == Part::kUnassigned && !std::ranges::contains(kWordsForData, last));
}

// Whether the arguments with the names of parts look like some of the people in "signers/*".
bool are_among_people(const std::vector<Part>& parts, std::span<const fs::path> paths) {
  std::map<fs::path, int> others_in;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i] == Part::kUnassigned) ++others_in[paths[i].parent_path()];
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i] == Part::kUnassigned) continue;
    std::error_code ignored;
    if (parts[i] == Part::kTrain || others_in[paths[i].parent_path()] < 2 || !fs::is_directory(paths[i], ignored) ||
        !may_name_a_person(paths[i].filename())) {
      return false;
    }
  }
  return true;
}

void add_part(const Folder& folder, Part part, std::vector<ClassFolder>& classes, Notes& notes) {
  note_loose_files(folder, notes);
  if (folder.folders.size() == 1 && name_key(folder.folders[0].name()) == name_key(folder.name())) {
    add_part(folder.folders[0], part, classes, notes);
    return;
  }
  for (const Folder& inner : folder.folders) classes.push_back({&inner, part});
}

void gather_inner_names(const Folder& folder, std::set<std::string>& names) {
  for (const Folder& inner : folder.folders) {
    names.insert(name_key(inner.name()));
    gather_inner_names(inner, names);
  }
}

// Names cannot tell signer/class/ from class/signer/, nor numbered takes from a resized copy of a set of digits.
void mark_rivals(std::vector<ClassFolder>& classes) {
  std::vector<std::set<std::string>> inner_names(classes.size());
  std::set<std::string> class_names;
  std::map<std::string, std::set<std::string>> classes_holding;
  for (std::size_t i = 0; i < classes.size(); ++i) {
    const Folder& folder = *classes[i].folder;
    const std::string own_name = name_key(folder.name());
    class_names.insert(own_name);
    gather_inner_names(folder, inner_names[i]);
    if (!folder.holds_mostly_folders()) continue;
    for (const std::string& name : inner_names[i]) classes_holding[name].insert(own_name);
  }
  const auto recurs = [&](const std::string& name) {
    return class_names.contains(name) || classes_holding[name].size() > 1;
  };
  for (std::size_t i = 0; i < classes.size(); ++i) {
    classes[i].has_rivals = classes[i].has_rivals || std::ranges::count_if(inner_names[i], recurs) > 1;
  }
}

}  // namespace

Part part_in_name(std::string_view name) {
  const Part last = part_named(name.substr(name.find_last_of("_- ") + 1));
  return last != Part::kUnassigned ? last : part_named(name.substr(0, name.find_first_of("_- ")));
}

void keep_if_parts_of_one_set(std::vector<Part>& parts, std::span<const fs::path> paths, Notes& notes) {
  const auto differs_and_is_held_out = [](Part a, Part b) { return a != b && std::max(a, b) > Part::kTrain; };
  if (std::ranges::adjacent_find(parts, differs_and_is_held_out) == parts.end()) {
    std::ranges::fill(parts, Part::kUnassigned);
    return;
  }
  if (!std::ranges::contains(parts, Part::kUnassigned)) return;

  const bool are_people = are_among_people(parts, paths);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i] == Part::kUnassigned) continue;
    const std::string name = paths[i].filename();
    const std::string_view part = name_of(parts[i]);
    notes.push_back(are_people ? fmt::format("{} is taken as a set like those beside it. If it is the {} part, end its "
                                             "name in _{}",
                                             name, part, part)
                               : fmt::format("{} is taken as the {} part, by its name", name, part));
  }
  if (are_people) std::ranges::fill(parts, Part::kUnassigned);
}

std::vector<ClassFolder> find_class_folders(const Folder& root, Notes& notes) {
  note_loose_files(root, notes);
  const std::vector<Folder>& folders = root.folders;
  if (folders.size() == 1 && folders[0].holds_mostly_folders()) return find_class_folders(folders[0], notes);

  std::vector<ClassFolder> classes;
  const bool seem_parts = are_parts(folders);
  const bool has_parts = seem_parts && !have_peers(folders);
  for (const Folder& folder : folders) {
    if (!has_parts) {
      classes.push_back({.folder = &folder, .has_rivals = seem_parts});
    } else if (const Part part = part_in_name(folder.name()); part != Part::kUnassigned) {
      add_part(folder, part, classes, notes);
    } else {
      notes.push_back(fmt::format("Left out {}: it is none of train, val and test", folder.path.native()));
    }
  }
  mark_rivals(classes);
  const auto is_deep = [](const ClassFolder& entry) { return entry.has_rivals || entry.folder->files.empty(); };
  if (const auto deep = std::ranges::find_if(classes, is_deep); deep != classes.end()) {
    notes.push_back(fmt::format("The classes are the folders such as {}, not the folders inside them",
                                deep->folder->path.native()));
  }
  return classes;
}

}  // namespace signet::io
