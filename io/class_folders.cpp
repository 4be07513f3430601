#include "io/class_folders.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "io/names.hpp"

namespace signet::io {
namespace {

using Folders = std::vector<const Folder*>;
using Notes = std::vector<std::string>;

// The part that a name such as "Train", "asl_alphabet_test" or "val-images" stands for.
Part part_in_name(const Folder& folder) {
  const std::string name = folder.name();
  const Part last = part_named(name.substr(name.find_last_of("_- ") + 1));
  return last != Part::kUnassigned ? last : part_named(name.substr(0, name.find_first_of("_- ")));
}

bool holds_mostly_folders(const Folder* folder) { return folder->folders.size() > folder->files.size(); }

void note_loose_files(const Folder& folder, Notes& notes) {
  if (folder.files.empty()) return;
  notes.push_back(
      fmt::format("Left out of {}, as they are in no class folder: {}", folder.path.native(), some_of(folder.files)));
}

// The folders inside `parent`, less any that holds folders named like its own siblings: a second copy of the set.
Folders without_nested_sets(const Folder& parent, Notes& notes) {
  std::unordered_set<std::string> names;
  for (const Folder& folder : parent.folders) names.insert(name_key(folder.name()));

  Folders all, plain, nested;
  for (const Folder& folder : parent.folders) {
    const std::size_t shared = std::ranges::count_if(
        folder.folders, [&](const Folder& inner) { return names.contains(name_key(inner.name())); });
    const bool is_nested = shared >= 2 && 2 * shared >= std::min(folder.folders.size(), names.size() - 1);
    (is_nested ? nested : plain).push_back(&folder);
    all.push_back(&folder);
  }
  if (plain.size() < 2 || nested.size() > plain.size()) return all;  // numbered classes that hold numbered takes
  for (const Folder* folder : nested) {
    notes.push_back(fmt::format("Left out {}: it repeats the folders around it, like a second copy of the set",
                                folder->path.native()));
  }
  return plain;
}

// "train" and "test" are also words that people sign, so the name alone does not make a folder a part.
bool are_parts(const Folders& folders) {
  std::size_t parts = 0, others = 0;
  for (const Folder* folder : folders) {
    const Part part = part_in_name(*folder);
    if (part == Part::kUnassigned) {
      ++others;
    } else if (holds_mostly_folders(folder)) {
      if (part == Part::kVal) return true;
      ++parts;
    }
  }
  return parts > 0 ? others <= parts : others == 0 && folders.size() > 1;
}

void add_part(const Folder& folder, Part part, std::vector<ClassFolder>& classes, Notes& notes) {
  note_loose_files(folder, notes);
  if (folder.folders.size() == 1 && name_key(folder.folders[0].name()) == name_key(folder.name())) {
    add_part(folder.folders[0], part, classes, notes);
    return;
  }
  for (const Folder* inner : without_nested_sets(folder, notes)) classes.push_back({inner, part});
}

}  // namespace

std::vector<ClassFolder> find_class_folders(const Folder& root, Notes& notes) {
  note_loose_files(root, notes);
  const Folders folders = without_nested_sets(root, notes);
  if (folders.size() == 1 && holds_mostly_folders(folders[0])) return find_class_folders(*folders[0], notes);

  std::vector<ClassFolder> classes;
  if (are_parts(folders)) {
    for (const Folder* folder : folders) {
      if (const Part part = part_in_name(*folder); part != Part::kUnassigned) {
        add_part(*folder, part, classes, notes);
      } else {
        notes.push_back(fmt::format("Left out {}: it is none of train, val and test", folder->path.native()));
      }
    }
    return classes;
  }
  for (const Folder* folder : folders) classes.push_back({folder});
  if (!folders.empty() && std::ranges::all_of(folders, holds_mostly_folders)) {
    notes.push_back(
        fmt::format("The classes are the folders such as {}, not the folders inside them", folders[0]->path.native()));
  }
  return classes;
}

}  // namespace signet::io
