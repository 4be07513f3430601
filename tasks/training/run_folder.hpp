#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/folder_lock.hpp"
#include "tasks/reports/report.hpp"
#include "tasks/training/checkpoint.hpp"
#include "tasks/training/earlier_run.hpp"
#include "tasks/training/run_settings.hpp"
#include "weights/model_file.hpp"

namespace signet::tasks {

// Makes `asked`, which must be new or empty, or without it runs/NAME-N with an N above all that are there.
std::filesystem::path make_folder(const std::filesystem::path& asked, std::string_view name);

// The runs/NAME-N with the highest N. Empty if there is none.
std::filesystem::path latest_folder(std::string_view name);

// Whether this is, or leads to, one of the files that a run keeps in its folder. It need not be written yet.
bool is_file_of_run(const std::filesystem::path& path);

// What the job's starting weights have learned from. A run that is resumed keeps to what it knew when it began.
EarlierRun inherited_by(const TrainingJob& job);

// The epochs of a run folder, of which there is at least one. Throws io::FileError.
std::vector<EpochMetrics> read_metrics(const std::filesystem::path& folder);

// What a training run leaves behind: its settings, split, metrics, report, last and best models, and checkpoint.
class RunFolder {
 public:
  static constexpr const char* kLastModel = "model.safetensors";
  static constexpr const char* kBestModel = "best.safetensors";
  static constexpr const char* kCheckpoint = "checkpoint.safetensors";
  static constexpr const char* kSettings = "settings.json";
  static constexpr const char* kSplit = "split.csv";
  static constexpr const char* kFingerprints = "fingerprints.csv";
  static constexpr const char* kInherited = "inherited.csv";
  static constexpr const char* kMetrics = "metrics.csv";
  static constexpr const char* kReport = "report.html";

  // Makes nothing yet, but throws io::FileError at once if the job's folder is not its to write.
  explicit RunFolder(const TrainingJob& job);

  // Starts the folder or, to resume, checks that it holds this very run. Returns its checkpoint, or an empty one.
  Checkpoint open(Lessons& lessons, const std::string& settings, const std::vector<Fingerprint>& fingerprints,
                  Observer& observer);
  const std::filesystem::path& path() const { return path_; }

  // Holds the epoch that has just ended until write_epochs().
  void add_epoch(const Progress& progress, std::shared_ptr<const weights::ModelSnapshot> model,
                 std::shared_ptr<const Findings> findings);
  void write_epochs(bool is_finished = false);
  // Writes the epochs first, so that a checkpoint is never ahead of the models.
  void write_checkpoint(const Checkpoint& checkpoint);

 private:
  void check_same_run(const std::string& settings, const std::vector<Fingerprint>& fingerprints,
                      Observer& observer) const;

  const TrainingJob& job_;
  std::filesystem::path path_;
  std::optional<io::FolderLock> lock_;
  std::vector<EpochMetrics> epochs_;
  std::shared_ptr<const Findings> findings_;
  std::optional<RunReport> report_;
  std::shared_ptr<const weights::ModelSnapshot> unwritten_last_, unwritten_best_;
};

}  // namespace signet::tasks
