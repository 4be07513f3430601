#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "io/data_set.hpp"

namespace signet::tasks {

struct Fingerprint;

// What the runs that made a model file did with each sample, so that a score on samples that the model has learned does
// not pass for a real one. A sample is known by its bytes or, if those are new, by its path. It knows nothing of a file
// that has left its run folder.
class EarlierRun {
 public:
  EarlierRun() = default;
  explicit EarlierRun(const std::filesystem::path& model_file) { add(model_file); }

  // For models that answer together. What any of them has learned counts as training.
  void add(const std::filesystem::path& model_file);

  // kUnassigned for a sample that it did not use.
  io::Part part_of(const io::Sample& sample) const;

  // A run keeps what it knew of its starting weights, as they and its `samples` may move.
  void write(const std::filesystem::path& path, std::span<const io::Sample> samples,
             std::span<const Fingerprint> fingerprints) const;
  // Adds what write() kept.
  void read(const std::filesystem::path& path);

 private:
  struct Stretch {
    io::Span span;
    io::Part part;
  };

  void add_folder(const std::filesystem::path& folder);
  void add_sample(const std::string& key, const std::string& part);
  io::Part part_within(const std::string& file, io::Span span) const;

  std::map<std::string, std::vector<Stretch>> stretches_;  // by a file's hash, and by its real path
  mutable std::map<std::string, std::string> contents_;    // the hash of each file that was asked about
};

}  // namespace signet::tasks
