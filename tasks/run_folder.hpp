#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <string>

#include "io/data_set.hpp"
#include "tasks/train.hpp"
#include "weights/model_file.hpp"

namespace signet::tasks {

// Throws io::FileError if `asked` is given and is anything but an empty folder or a free name.
void check_unused(const std::filesystem::path& asked);
// Makes `asked` or, if that is empty, runs/NAME-N with the first free N.
std::filesystem::path make_folder(const std::filesystem::path& asked, std::string_view name);

// What a training run leaves behind: its settings, split, metrics, and last and best models.
class RunFolder {
 public:
  static constexpr const char* kLastModel = "model.safetensors";
  static constexpr const char* kBestModel = "best.safetensors";
  static constexpr const char* kSplit = "split.csv";

  RunFolder(const TrainingJob& job, const Device& device, const io::DataSet& data, const std::string& split);

  // A GPU can finish an epoch sooner than a disk can store its model, so files are written at most every two
  // seconds. Call write() after each phase.
  void add_epoch(const EpochMetrics& metrics, const Model& model);
  void write();

  const TrainingResult& result() const { return result_; }

 private:
  TrainingResult result_;
  std::string metrics_csv_;
  std::shared_ptr<const weights::ModelSnapshot> unwritten_last_, unwritten_best_;
  std::chrono::steady_clock::time_point written_at_;
};

}  // namespace signet::tasks
