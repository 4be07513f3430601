// A data set is an index of labelled files. Nothing here decodes them. docs/data.md describes the layouts.
#pragma once

#include <cstddef>
#include <filesystem>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace signet::io {

// Of two copies of a file, the one in the later part is kept, so that a published test set stays whole.
enum class Part { kUnassigned, kTrain, kVal, kTest };

// "", "train", "val" or "test".
std::string_view name_of(Part part);
// Also knows other spellings, such as "Validation". kUnassigned for any other word.
Part part_named(std::string_view name);

// A stretch of a video, in seconds from its first frame. By default it is all of it.
struct Span {
  double start = 0;
  double end = std::numeric_limits<double>::infinity();

  friend bool operator==(const Span&, const Span&) = default;
};

struct Sample {
  std::filesystem::path path;
  int label = 0;       // a position in DataSet::classes
  std::string signer;  // empty if unknown
  int source = 0;      // which of the merged sets it came from
  Part part = Part::kUnassigned;
  int twins = 0;  // if not 0, a number that it shares with the files that have the same bytes
  // The folders between its class folder and the file, if one of them may be its true class, as in ann/a/1.jpg.
  std::string rival_folders;
  Span span;  // of a clip that is cut from a longer video
};

// What tells a sample from all others: "a.mp4", or "a.mp4 (1.5 to 3 s)".
std::string to_string(const std::filesystem::path& path, Span span);

// Samples with these paths, and nothing else known.
std::vector<Sample> unlabelled(std::span<const std::filesystem::path> paths);

// A sample that its set's index lists, and that this copy of the set lacks.
struct Absentee {
  std::string label;
  int source = 0;
  Part part = Part::kUnassigned;
};

// A sample that was left out, as another of its class has the same bytes.
struct Copy {
  Sample sample, original;
  std::string label;
};

struct DataSet {
  std::vector<std::string> classes;  // sorted, each with at least one sample
  std::vector<Sample> samples;
  std::vector<std::string> notes;  // for the user: what each step left out or found amiss
  std::vector<Absentee> absent;
  std::vector<Copy> copies;
};

// What a sample is. A clip is a video file, a stretch of one, or a folder of frames.
enum class Medium { kPhotos, kClips };

// Merges sets, each of which is a folder or a file that lists samples. Within a class, only one copy of a sample is
// kept.
DataSet index_data(std::span<const std::filesystem::path> sources, Medium medium = Medium::kPhotos);

// The files among `inputs`, and those under the folders among them that may be photos.
std::vector<std::filesystem::path> list_photos(std::span<const std::filesystem::path> inputs);

// Removes the samples at these positions, and any class that is left empty. The rest keep their order.
void drop_samples(DataSet& data, std::span<const std::size_t> positions);

// Writes path, label, signer and split, and start and end if a sample has them. index_data reads the file back as the
// same classes and samples.
void write_split_csv(const std::filesystem::path& path, const DataSet& data);

}  // namespace signet::io
