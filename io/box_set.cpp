#include "io/box_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "io/class_folders.hpp"
#include "io/copies.hpp"
#include "io/file.hpp"
#include "io/framing.hpp"
#include "io/lines.hpp"
#include "io/load_each.hpp"
#include "io/names.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;

struct LabelledPhoto {
  fs::path photo, labels;
  Part part = Part::kUnassigned;
  std::vector<TrueBox> boxes;
};

struct Source {
  std::vector<LabelledPhoto> photos;
  bool in_pixels = false;
  std::vector<std::string> classes;  // if it names them
};

// All that is in a folder, by the keys of the names, so that letter case does not count.
using Listing = std::map<std::string, fs::path>;

Listing list_folder(const fs::path& folder) {
  Listing listing;
  std::error_code is_no_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, is_no_folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.')) continue;
    fs::path& known = listing.try_emplace(name_key(name), entry.path()).first->second;
    known = std::max(known, entry.path());  // of two spellings, the same one in whatever order they come
  }
  return listing;
}

fs::path find_in(const Listing& listing, const std::string& name) {
  const auto found = listing.find(name_key(name));
  return found == listing.end() ? fs::path() : found->second;
}

// ---- WIDER FACE

void add_wider_file(Source& source, const fs::path& file) {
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
  source.classes = {"face"};
}

std::vector<fs::path> wider_files_in(const fs::path& folder) {
  Listing listing = list_folder(folder);
  listing.merge(list_folder(find_in(listing, "wider_face_split")));
  std::vector<fs::path> files;
  for (const auto& [key, path] : listing) {
    if (key.ends_with("_bbx_gt.txt")) files.push_back(path);
  }
  return files;
}

// ---- YOLO's labels

// A folder's labels lie at the same place under labels/ as it does under images/, or else in it.
Listing labels_for(const fs::path& folder) {
  const fs::path whole = fs::absolute(folder).lexically_normal();
  Listing listing;
  for (fs::path images = whole; images.has_relative_path() && listing.empty(); images = images.parent_path()) {
    const std::string key = name_key(images.filename().native());
    if (key != "images" && key != "jpegimages") continue;
    fs::path labels = find_in(list_folder(images.parent_path()), "labels");
    for (const fs::path& step : whole.lexically_relative(images)) {
      if (step != "." && !step.empty()) labels = find_in(list_folder(labels), step);
    }
    listing = list_folder(labels);
  }
  listing.merge(list_folder(folder));
  return listing;
}

// From classes.txt or a .names file. All that a set has must agree.
void read_class_names(Source& source, const Listing& listing) {
  for (const auto& entry : listing) {
    const fs::path& file = entry.second;
    if (entry.first != "classes.txt" && !entry.first.ends_with(".names")) continue;
    const std::string text = read_file(file, kMaxYoloLabelBytes);
    naming_the_file(file, [&] {
      std::vector<std::string> names;
      std::set<std::string> keys;
      for (Lines lines(text); lines.next();) {
        if (!is_utf8(lines.text())) lines.refuse("is not UTF-8");
        if (!keys.insert(name_key(lines.text())).second) lines.refuse("comes twice");
        names.emplace_back(lines.text());
      }
      if (!source.classes.empty() && source.classes != names) {
        throw std::runtime_error("differs from another list of this set's classes: " + some_of(source.classes));
      }
      source.classes = std::move(names);
    });
  }
}

struct Omissions {
  std::vector<std::string> folders, photos;
};

void add_yolo_folder(Source& source, const Folder& folder, Part part, Omissions& unlabelled) {
  if (const Part named = part_in_name(folder.name()); named != Part::kUnassigned) part = named;
  for (const Folder& inner : folder.folders) add_yolo_folder(source, inner, part, unlabelled);
  if (folder.files.empty()) return;

  const Listing listing = labels_for(folder.path);
  const auto labels_of = [&](const fs::path& photo) { return find_in(listing, photo.stem().string() + ".txt"); };
  if (std::ranges::all_of(folder.files, [&](const std::string& name) { return labels_of(name).empty(); })) {
    unlabelled.folders.push_back(folder.path);
    return;
  }
  read_class_names(source, listing);
  for (const std::string& name : folder.files) {
    LabelledPhoto& one = source.photos.emplace_back(LabelledPhoto{folder.path / name, labels_of(name), part});
    if (one.labels.empty()) {
      unlabelled.photos.push_back(one.photo);
    } else {
      one.boxes =
          naming_the_file(one.labels, [&] { return parse_yolo_labels(read_file(one.labels, kMaxYoloLabelBytes)); });
    }
  }
}

bool has_labels(const Folder& folder) {
  const Listing listing = folder.files.empty() ? Listing() : labels_for(folder.path);
  const auto is_labelled = [&](const fs::path& photo) {
    return !find_in(listing, photo.stem().string() + ".txt").empty();
  };
  return 2 * std::ranges::count_if(folder.files, is_labelled) > std::ssize(folder.files) ||
         std::ranges::any_of(folder.folders, has_labels);
}

Source read_source(const fs::path& path, std::vector<std::string>& notes) {
  Source source;
  for (const fs::path& file : fs::is_directory(path) ? wider_files_in(path) : std::vector{path}) {
    if (name_key(file.extension().native()) != ".txt") {
      throw FileError(file, fs::exists(file) ? "is no detection set, which is a folder or WIDER FACE's .txt file"
                                             : "does not exist");
    }
    add_wider_file(source, file);
  }
  if (!source.photos.empty()) return source;

  std::vector<std::string> of_label_files;  // which the walk takes for clutter
  Omissions unlabelled;
  const Listing top = list_folder(path);
  read_class_names(source, top);
  read_class_names(source, list_folder(find_in(top, "labels")));
  add_yolo_folder(source, read_folder_tree(path, of_label_files), Part::kUnassigned, unlabelled);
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

// Cuts the boxes to the photo, as fractions of it. Those of which nothing is left, and repeats, go to `left_out`.
std::vector<TrueBox> within_photo(const LabelledPhoto& photo, FrameSize unit, std::vector<std::string>& left_out) {
  const auto cut = [](float at, int length) { return std::clamp(at / static_cast<float>(length), 0.0F, 1.0F); };
  std::vector<TrueBox> boxes;
  std::set<std::tuple<float, float, float, float, int>> seen;
  for (TrueBox box : photo.boxes) {
    const float right = cut(box.left + box.width, unit.width);
    const float bottom = cut(box.top + box.height, unit.height);
    box.left = cut(box.left, unit.width);
    box.top = cut(box.top, unit.height);
    box.width = right - box.left;
    box.height = bottom - box.top;
    if (box.width > 0 && box.height > 0 && seen.emplace(box.left, box.top, right, bottom, box.label).second) {
      boxes.push_back(box);
    } else {
      left_out.push_back(fmt::format("{}:{}", photo.labels.native(), box.line));
    }
  }
  return boxes;
}

// The position in the set of each of the source's classes, to which those that are new are added.
std::vector<int> merge_classes(BoxSet& set, const Source& source) {
  std::vector<std::string> names = source.classes;
  for (const LabelledPhoto& photo : source.photos) {
    for (const TrueBox& box : photo.boxes) {
      while (source.classes.empty() && std::ssize(names) <= box.label) names.push_back(std::to_string(names.size()));
      if (box.label < std::ssize(names)) continue;
      throw FileError(
          photo.labels, box.line,
          fmt::format("class {} is past those that the set names, from 0 on: {}", box.label, some_of(names)));
    }
  }
  if (!names.empty() && !set.classes.empty() && are_only_numbers(names) != are_only_numbers(set.classes)) {
    throw std::invalid_argument("only some of the sets name their classes: give the others a classes.txt");
  }
  std::vector<int> labels = match_names(names, set.classes);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (labels[i] >= 0) continue;
    labels[i] = static_cast<int>(set.classes.size());
    set.classes.push_back(names[i]);
  }
  if (std::ssize(set.classes) > kMaxBoxClasses) {
    throw std::runtime_error(fmt::format("the data has more than the limit of {} classes", kMaxBoxClasses));
  }
  return labels;
}

}  // namespace

void BoxSet::relabel(std::span<const int> labels, std::vector<std::string> names) {
  for (auto& [path, scene] : scenes) {
    for (TrueBox& box : scene.boxes) box.label = labels[box.label];
    std::erase_if(scene.boxes, [](const TrueBox& box) { return box.label < 0; });
  }
  classes = std::move(names);
}

BoxSet index_boxes(std::span<const fs::path> sources) {
  BoxSet set{.photos = {.classes = {"photo"}}};
  std::vector<std::string> left_out;
  for (const fs::path& path : sources) {
    const Source source = read_source(path, set.photos.notes);
    const std::vector<int> labels = merge_classes(set, source);
    std::vector<FrameSize> sizes(source.photos.size());
    // A photo that cannot be read is named later, when it is decoded.
    load_each(sizes.size(), {}, [&](std::size_t i, auto /*place*/) { sizes[i] = photo_size(source.photos[i].photo); });
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const LabelledPhoto& photo = source.photos[i];
      Scene scene{sizes[i]};
      if (scene.size.pixels() > 0)
        scene.boxes = within_photo(photo, source.in_pixels ? sizes[i] : FrameSize{1, 1}, left_out);
      for (TrueBox& box : scene.boxes) box.label = labels[box.label];
      if (!set.scenes.try_emplace(photo.photo, std::move(scene)).second) continue;
      // All that have a part count as one source, so that train/ and val/ can be given apart.
      set.photos.samples.push_back(
          {.path = photo.photo, .source = photo.part == Part::kUnassigned ? 1 : 0, .part = photo.part});
    }
  }
  if (!left_out.empty()) {
    set.photos.notes.push_back("Left out as boxes of no size, off their photo, or repeated: " + some_of(left_out));
  }
  drop_copies_within_classes(set.photos);
  return set;
}

bool is_box_set(const fs::path& source) {
  if (!fs::is_directory(source)) return name_key(source.filename().native()).ends_with("_bbx_gt.txt");
  std::vector<std::string> ignored;
  return !wider_files_in(source).empty() || has_labels(read_folder_tree(source, ignored));
}

bool are_only_numbers(std::span<const std::string> classes) {
  for (std::size_t i = 0; i < classes.size(); ++i) {
    if (classes[i] != std::to_string(i)) return false;
  }
  return true;
}

}  // namespace signet::io
