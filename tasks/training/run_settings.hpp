// What a run was started with, so that it can be repeated, and is resumed only with the same.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tasks/train.hpp"
#include "tasks/training/lessons.hpp"

namespace signet::tasks {

inline constexpr std::size_t kMaxSettingsBytes = std::size_t{256} << 20;

// The text of settings.json.
std::string settings_json(const TrainingJob& job, const Syllabus& syllabus, const Model& model);
// The part of that text which decides what is learned. It has the starting weights' content, and no paths.
std::string substance_of(const std::string& settings);

// Each is a line such as "batch: was 32, is 16".
struct Differences {
  std::vector<std::string> of_substance;  // these would make it another run
  std::vector<std::string> of_rounding;   // another device, number of ranks or version
};

Differences compare_settings(const std::filesystem::path& saved, const std::string& now);

// A sample by its bytes and its answer, and not by its path, so that the data may move.
struct Fingerprint {
  std::string path, content, part;
  std::string bytes;  // as `content`, but without the answer, so that other runs know the sample too
};

// Of each of the samples, in order.
std::vector<Fingerprint> fingerprints_of(const Syllabus& syllabus);
void write_fingerprints(const std::filesystem::path& path, const std::vector<Fingerprint>& fingerprints);
// A line for each kind of change to those that are trained or validated on.
std::vector<std::string> compare_fingerprints(const std::filesystem::path& saved, std::vector<Fingerprint> now);

}  // namespace signet::tasks
