#include "io/box_sources.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "io/box_set.hpp"
#include "io/class_folders.hpp"
#include "io/class_lists.hpp"
#include "io/file.hpp"
#include "io/lines.hpp"
#include "io/listing.hpp"
#include "io/names.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;

// All that is in a folder, by the keys of the names, so that letter case counts only where it tells files apart.
using Spellings = std::set<fs::path, std::greater<>>;
using Listing = std::map<std::string, Spellings>;

Listing list_folder(const fs::path& folder) {
  Listing listing;
  std::error_code is_no_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, is_no_folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.')) listing[name_key(name)].insert(entry.path());
  }
  return listing;
}

fs::path find_in(const Listing& listing, const std::string& name) {
  const auto found = listing.find(name_key(name));
  if (found == listing.end()) return {};
  const Spellings& spellings = found->second;
  const fs::path stem = fs::path(name).stem();
  const auto exact = std::ranges::find(spellings, stem, &fs::path::stem);
  return *(exact == spellings.end() ? spellings.begin() : exact);
}

// ---- WIDER FACE

constexpr const char* kWiderClass = "face";

void add_wider_file(BoxSource& source, const fs::path& file) {
  const std::vector<WiderRecord> records =
      naming_the_file(file, [&] { return parse_wider_labels(read_file(file, kMaxWiderLabelBytes)); });
  const std::string stem = file.stem();
  Part part = Part::kUnassigned;
  for (const std::string_view word : split(stem, "_-. ")) part = std::max(part, part_named(word));

  const fs::path here = fs::absolute(file).lexically_normal().parent_path();
  const fs::path published = fmt::format("WIDER_{}/images", name_of(part));
  const std::array places{here.parent_path() / published, here / published, here / "images", here};
  const auto home = std::ranges::find_if(places, [&](const fs::path& place) {
    std::error_code cannot_exist;
    return std::ranges::any_of(records, [&](const auto& one) { return fs::exists(place / one.photo, cannot_exist); });
  });
  if (home == places.end()) {
    throw FileError(file, fmt::format("lists photos such as {}, which are neither beside it nor in {}",
                                      excerpt(records[0].photo), places[0].native()));
  }
  for (const WiderRecord& record : records) source.photos.push_back({*home / record.photo, file, part, record.boxes});
  source.in_pixels = true;
  source.classes = {kWiderClass};
}

std::vector<fs::path> wider_files_in(const fs::path& folder) {
  Listing listing = list_folder(folder);
  listing.merge(list_folder(find_in(listing, "wider_face_split")));
  std::vector<fs::path> files;
  for (const auto& [key, spellings] : listing) {
    if (key.ends_with("_bbx_gt.txt")) files.push_back(*spellings.begin());
  }
  return files;
}

// ---- YOLO's labels

bool is_images(const fs::path& folder) {
  const std::string key = name_key(folder.filename().native());
  return key == "images" || key == "jpegimages";
}

// COCO and PASCAL VOC add a year, as in "val2017".
std::string without_year(const fs::path& folder) {
  const std::string name = folder.filename();
  const std::size_t digits = name.find_last_not_of("0123456789") + 1;
  return name.size() == digits + 4 ? name.substr(0, digits) : name;
}

// A folder's labels lie at the same place under labels/ as it does under images/, or else in it.
Listing labels_for(const fs::path& folder) {
  const fs::path whole = in_full(folder);
  Listing listing;
  for (fs::path images = whole; images.has_relative_path() && listing.empty(); images = images.parent_path()) {
    if (!is_images(images)) continue;
    fs::path labels = find_in(list_folder(images.parent_path()), "labels");
    for (const fs::path& step : whole.lexically_relative(images)) {
      if (step != "." && !step.empty()) labels = find_in(list_folder(labels), step);
    }
    listing = list_folder(labels);
  }
  listing.merge(list_folder(folder));
  return listing;
}

bool has_photo_named(const Listing& listing, const fs::path& stem) {
  const std::string start = name_key(stem.native() + ".");
  const auto is_it = [&](const fs::path& file) { return file.stem() == stem && is_named_as_photo(file); };
  for (auto entry = listing.lower_bound(start); entry != listing.end() && entry->first.starts_with(start); ++entry) {
    if (std::ranges::any_of(entry->second, is_it)) return true;
  }
  return false;
}

// img_1.txt serves IMG_1.jpg, unless there is an IMG_1.txt or an img_1.jpg.
fs::path labels_of(const fs::path& photo, const Listing& labels) {
  const fs::path file = find_in(labels, photo.stem().string() + ".txt");
  return file.empty() || file.stem() == photo.stem() || !has_photo_named(labels, file.stem()) ? file : fs::path();
}

// From classes.txt or a .names file, or else from a .yaml file. All that a set has must agree.
void read_class_names(BoxSource& source, const Listing& listing) {
  const auto is_list = [](const auto& entry) {
    return entry.first == "classes.txt" || entry.first.ends_with(".names");
  };
  const bool has_list = std::ranges::any_of(listing, is_list);
  for (const auto& entry : listing) {
    if (has_list ? !is_list(entry) : !entry.first.ends_with(".yaml") && !entry.first.ends_with(".yml")) continue;
    const fs::path& file = *entry.second.begin();
    const std::string text = read_file(file, kMaxYoloLabelBytes);
    naming_the_file(file, [&] {
      std::vector<std::string> names = has_list ? parse_class_list(text) : parse_yaml_names(text);
      if (names.empty()) return;
      if (!source.classes.empty() && source.classes != names) {
        throw std::runtime_error("differs from another list of this set's classes: " + some_of(source.classes));
      }
      source.classes = std::move(names);
    });
  }
}

void read_class_names_at(BoxSource& source, const fs::path& top) {
  const Listing listing = list_folder(top);
  read_class_names(source, listing);
  read_class_names(source, list_folder(find_in(listing, "labels")));
}

struct Omissions {
  std::vector<std::string> folders, photos;
};

void add_yolo_photo(BoxSource& source, const fs::path& photo, const Listing& labels, Part part) {
  LabelledPhoto& one = source.photos.emplace_back(LabelledPhoto{photo, labels_of(photo, labels), part});
  if (one.labels.empty()) return;
  one.boxes = naming_the_file(one.labels, [&] { return parse_yolo_labels(read_file(one.labels, kMaxYoloLabelBytes)); });
}

// The part of each folder in one that has `part`. Photos of a train, in val/train/, are not for training.
std::vector<Part> parts_within(const Folder& folder, Part part) {
  std::vector<Part> parts;
  parts.reserve(folder.folders.size());
  for (const Folder& inner : folder.folders) parts.push_back(part_in_name(without_year(inner.path)));
  const auto has = [&](Part wanted) { return std::ranges::contains(parts, wanted); };
  const bool divides = part == Part::kUnassigned || (has(Part::kTrain) && (has(Part::kVal) || has(Part::kTest)));
  std::ranges::replace_if(parts, [&](Part named) { return !divides || named == Part::kUnassigned; }, part);
  return parts;
}

void add_yolo_folder(BoxSource& source, const Folder& folder, Part part, Omissions& unlabelled) {
  const std::vector<Part> parts = parts_within(folder, part);
  for (std::size_t i = 0; i < parts.size(); ++i) add_yolo_folder(source, folder.folders[i], parts[i], unlabelled);
  if (folder.files.empty()) return;

  const Listing labels = labels_for(folder.path);
  if (std::ranges::all_of(folder.files, [&](const std::string& name) { return labels_of(name, labels).empty(); })) {
    unlabelled.folders.push_back(folder.path);
    return;
  }
  read_class_names(source, labels);
  for (const std::string& name : folder.files) {
    add_yolo_photo(source, folder.path / name, labels, part);
    if (source.photos.back().labels.empty()) unlabelled.photos.push_back(folder.path / name);
  }
}

// Whether the first line has fewer numbers than any box. What is empty or unreadable is left to the reader of boxes.
bool is_caption(const fs::path& file) {
  try {
    const std::string text = read_file(file, kMaxYoloLabelBytes);
    for (Lines lines(text); lines.next();) {
      const std::vector<std::string_view> words = split(lines.text(), " \t;,");
      if (words.empty() || lines.text().starts_with('#')) continue;
      return std::ranges::count_if(words, [](std::string_view word) { return to_number(word).has_value(); }) < 4;
    }
    return false;
  } catch (const std::runtime_error&) {
    return false;
  }
}

bool are_captions(std::span<const fs::path> files) {
  constexpr std::size_t kMostRead = 32;
  files = files.first(std::min(files.size(), kMostRead));
  return 2 * std::ranges::count_if(files, is_caption) >= std::ssize(files);
}

bool has_labels(const Folder& folder) {
  const Listing labels = folder.files.empty() ? Listing() : labels_for(folder.path);
  std::vector<fs::path> files;
  for (const std::string& photo : folder.files) {
    if (fs::path file = labels_of(photo, labels); !file.empty()) files.push_back(std::move(file));
  }
  return (2 * files.size() > folder.files.size() && !are_captions(files)) ||
         std::ranges::any_of(folder.folders, has_labels);
}

BoxSource read_yolo_set(const fs::path& path, Part part, std::vector<std::string>& notes) {
  BoxSource source;
  // A piece of a set, such as images/val, has the classes of the whole.
  for (fs::path top = in_full(path); source.classes.empty(); top = top.parent_path()) {
    read_class_names_at(source, top);
    if (!is_images(top) && part_named(without_year(top)) == Part::kUnassigned) break;
  }
  std::vector<std::string> of_label_files;  // which the walk takes for clutter
  Omissions unlabelled;
  add_yolo_folder(source, read_folder_tree(path, of_label_files), part, unlabelled);
  if (source.photos.empty()) {
    throw FileError(path, "is no detection set: no photo has a .txt of its name, beside it or under labels/");
  }
  if (!unlabelled.folders.empty())
    notes.push_back("Left out as folders without labels: " + some_of(unlabelled.folders));
  if (!unlabelled.photos.empty()) {
    notes.push_back("Taken to show no objects, as they have no label file: " + some_of(unlabelled.photos));
  }
  return source;
}

BoxSource read_set(const fs::path& path, Part part, std::vector<std::string>& notes) {
  BoxSource source;
  for (const fs::path& file : fs::is_directory(path) ? wider_files_in(path) : std::vector{path}) {
    if (name_key(file.extension().native()) != ".txt") {
      throw FileError(file, fs::exists(file)
                                ? "is no detection set: give its folder, WIDER FACE's .txt file, or a run's split.csv"
                                : "does not exist");
    }
    add_wider_file(source, file);
  }
  return source.photos.empty() ? read_yolo_set(path, part, notes) : source;
}

// ---- A run's split, which holds no boxes: they are found from where the photos lie

// The nearest list in or above `folder` that has this name. The set's top is not known, so others may be met.
std::vector<std::string> classes_with(const std::string& name, fs::path folder) {
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    BoxSource named;
    try {
      read_class_names_at(named, folder);
    } catch (const FileError&) {
      continue;  // the run could read its own
    }
    if (match_names({&name, 1}, named.classes)[0] >= 0) return named.classes;
  }
  return {};
}

// The rows of one folder, each of which names one of the run's classes.
BoxSource read_yolo_rows(std::span<const Listed> rows) {
  const fs::path folder = in_full(rows[0].path.parent_path());
  const Listing labels = labels_for(folder);
  BoxSource source;
  for (const Listed& row : rows) {
    add_yolo_photo(source, row.path, labels, row.part);
    source.photos.back().signer = row.signer;
  }
  if (std::ranges::all_of(source.photos, [](const LabelledPhoto& one) { return one.labels.empty(); })) return {};
  read_class_names(source, labels);
  if (source.classes.empty()) source.classes = classes_with(rows[0].label, folder);
  return source;
}

using WiderPhotos = std::map<fs::path, LabelledPhoto>;  // by real path

void add_nearest_wider_set(WiderPhotos& known, const fs::path& photo) {
  BoxSource set;
  for (fs::path top = photo.parent_path(); set.photos.empty() && top.has_relative_path(); top = top.parent_path()) {
    for (const fs::path& file : wider_files_in(top)) add_wider_file(set, file);
  }
  for (const LabelledPhoto& one : set.photos) known.try_emplace(real_path(one.photo), one);
}

BoxSource read_wider_rows(const fs::path& split, std::span<const Listed> rows, WiderPhotos& known) {
  BoxSource source{.in_pixels = true, .classes = {kWiderClass}};
  for (const Listed& row : rows) {
    const fs::path photo = real_path(row.path);
    if (!known.contains(photo)) add_nearest_wider_set(known, fs::absolute(row.path));
    const auto found = known.find(photo);
    if (found == known.end()) {
      throw FileError(split, row.line,
                      fmt::format("lists {}, whose boxes are neither in a .txt of its name nor in a file of WIDER "
                                  "FACE in a folder above it",
                                  row.path.native()));
    }
    source.photos.push_back({row.path, found->second.labels, row.part, found->second.boxes, row.signer});
  }
  return source;
}

void add_split(std::vector<BoxSource>& sources, const fs::path& split, std::vector<std::string>& notes) {
  std::map<fs::path, std::size_t> numbers;
  std::vector<std::vector<Listed>> folders;  // in the order in which they first appear
  for (const Listed& row : read_listing(split, Medium::kPhotos, notes)) {
    const auto [known, is_new] = numbers.try_emplace(row.path.parent_path(), folders.size());
    (is_new ? folders.emplace_back() : folders[known->second]).push_back(row);
  }
  WiderPhotos wider;
  for (const std::vector<Listed>& rows : folders) {
    const BoxSource source = read_yolo_rows(rows);
    sources.push_back(source.photos.empty() ? read_wider_rows(split, rows, wider) : source);
  }
}

// Whether the photos that a table lists have boxes, by the folder of the first.
bool leads_to_boxes(const fs::path& table) {
  std::vector<std::string> ignored;
  const std::vector<Listed> rows = read_listing(table, Medium::kClips, ignored);
  if (rows.empty() || !is_named_as_photo(rows[0].path)) return false;
  Folder folder{in_full(rows[0].path.parent_path())};
  for (const Listed& row : rows) {
    if (row.path.parent_path() == rows[0].path.parent_path()) folder.files.push_back(row.path.filename());
  }
  if (has_labels(folder)) return true;
  WiderPhotos wider;
  add_nearest_wider_set(wider, fs::absolute(rows[0].path));
  return wider.contains(real_path(rows[0].path));
}

// Whether the path names the one part that all its photos have, as "val2017", "val/images" and "wider_face_val.txt" do.
bool is_one_part(const fs::path& path, std::span<const BoxSource> sources) {
  std::set<Part> parts;
  for (const BoxSource& source : sources) {
    for (const LabelledPhoto& photo : source.photos) parts.insert(photo.part);
  }
  if (parts.size() != 1 || parts.contains(Part::kUnassigned)) return false;
  const fs::path whole = in_full(path);
  const std::string name = whole.parent_path().filename() / whole.filename();
  return std::ranges::contains(split(name, "/_-. 0123456789"), *parts.begin(), part_named);
}

}  // namespace

std::vector<BoxSource> read_box_sources(std::span<const fs::path> paths, std::vector<std::string>& notes) {
  std::vector<Part> parts;
  std::vector<fs::path> named;
  for (const fs::path& path : paths) {
    const fs::path folder = in_full(path);
    named.push_back(is_images(folder) ? folder.parent_path() : folder);
    parts.push_back(part_in_name(without_year(named.back())));
  }
  keep_if_parts_of_one_set(parts, named, notes);

  std::vector<BoxSource> sources;
  int set_of_parts = -1;
  for (int i = 0; i < std::ssize(paths); ++i) {
    const std::size_t first = sources.size();
    if (name_key(paths[i].extension().native()) == ".csv") {
      add_split(sources, paths[i], notes);
    } else {
      sources.push_back(read_set(paths[i], parts[i], notes));
    }
    const std::span own = std::span(sources).subspan(first);
    const bool is_part = is_one_part(paths[i], own);
    if (is_part && set_of_parts < 0) set_of_parts = i;
    for (BoxSource& source : own) source.set = is_part ? set_of_parts : i;
  }
  return sources;
}

bool is_box_set(const fs::path& source) {
  const std::string name = name_key(source.filename().native());
  if (!fs::is_directory(source)) return name.ends_with(".csv") ? leads_to_boxes(source) : name.ends_with("_bbx_gt.txt");
  std::vector<std::string> ignored;
  return !wider_files_in(source).empty() || has_labels(read_folder_tree(source, ignored));
}

}  // namespace signet::io
