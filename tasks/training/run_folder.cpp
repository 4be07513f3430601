#include "tasks/training/run_folder.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <utility>

#include "io/csv.hpp"
#include "io/file.hpp"

namespace signet::tasks {
namespace {

namespace fs = std::filesystem;

fs::path numbered_folder(std::string_view name, int number) { return fmt::format("runs/{}-{}", name, number); }

// People delete old runs, so the numbers may have gaps.
int highest_number(std::string_view name) {
  const std::string prefix = fmt::format("{}-", name);
  int highest = 0;
  std::error_code no_runs;
  for (const fs::directory_entry& entry : fs::directory_iterator("runs", no_runs)) {
    const std::string folder = entry.path().filename();
    if (!folder.starts_with(prefix)) continue;
    std::uint16_t number = 0;  // a longer one, such as a date, is the user's own
    std::from_chars(folder.data() + prefix.size(), folder.data() + folder.size(), number);
    if (entry.path() == numbered_folder(name, number)) highest = std::max<int>(highest, number);
  }
  return highest;
}

// Empty for a new one under runs/.
fs::path folder_of(const TrainingJob& job) {
  return job.resume && job.out.empty() ? latest_folder(job.architecture.name) : job.out;
}

// A run that was killed as it began may have left its lock and half a file.
void check_unused(const fs::path& folder) {
  const auto is_leftover = [](const fs::path& file) {
    return file.filename() == io::FolderLock::kFile || io::is_temporary(file);
  };
  if (folder.empty() || !fs::exists(folder)) return;
  if (fs::is_directory(folder) && std::ranges::all_of(fs::directory_iterator(folder), is_leftover)) return;
  const char* or_resume = fs::exists(folder / RunFolder::kSettings) ? ", or give --resume to continue this one" : "";
  throw io::FileError(folder,
                      fmt::format("is in use, and a run never overwrites anything; name a new folder{}", or_resume));
}

// A run has a checkpoint before it has a model, so one that lacks it was tidied by its owner.
void check_has_checkpoint(const fs::path& folder) {
  if (fs::exists(folder / RunFolder::kCheckpoint)) return;
  for (const char* model : {RunFolder::kLastModel, RunFolder::kBestModel}) {
    if (!fs::exists(folder / model)) continue;
    throw io::FileError(folder, fmt::format("cannot be resumed without its {}, and starting over would overwrite its "
                                            "models. To train further, start a new run with --weights {}",
                                            RunFolder::kCheckpoint, (folder / model).string()));
  }
}

// The folder is made only once the data has been read, which can take an hour.
void check_can_be_made(const fs::path& folder) {
  fs::path nearest = io::real_path(folder);
  while (!fs::exists(nearest)) nearest = nearest.parent_path();
  if (access((nearest / ".").c_str(), W_OK) == 0) return;
  throw io::FileError(folder, "cannot be written: " + std::generic_category().message(errno));
}

std::string metrics_csv(const std::vector<EpochMetrics>& epochs) {
  const Measure measure = epochs.front().measure;
  std::string text = io::csv_row({"epoch", "train_loss", "train_accuracy", "val_loss",
                                  fmt::format("val_{}", name_of(measure)), "rate", "seconds", "waiting_seconds"});
  const auto cell = [](double value) { return fmt::format("{:.6g}", value); };
  for (const EpochMetrics& epoch : epochs) {
    text += io::csv_row({std::to_string(epoch.epoch), cell(epoch.train_loss),
                         measure == Measure::kAccuracy ? cell(epoch.train_accuracy) : "", cell(epoch.val_loss),
                         cell(epoch.val_score), cell(epoch.rate), cell(epoch.seconds), cell(epoch.waiting_seconds)});
  }
  return text;
}

ReportHeading heading_of(const TrainingJob& job, Lessons& lessons, const fs::path& folder) {
  const Syllabus& syllabus = lessons.syllabus();
  return {.title = folder,
          .facts = {std::string(job.architecture.name),
                    fmt::format("{} {}s for training and {} for validation, split {}", syllabus.training_samples(),
                                job.architecture.input.noun(), syllabus.val.size(), syllabus.split),
                    lessons.model().parameters().device().description()},
          .notes = syllabus.set.notes,
          .command = job.command,
          .pictures = job.pictures};
}

}  // namespace

std::vector<EpochMetrics> read_metrics(const fs::path& folder) {
  const fs::path file = folder / RunFolder::kMetrics;
  if (!fs::exists(file)) throw io::FileError(folder, "is not the folder of a run that has finished an epoch");
  std::vector<EpochMetrics> epochs;
  for (const io::CsvRow& row : io::read_csv(file, {"train_loss", "val_loss", "rate", "seconds"},
                                            {"val_accuracy", "val_ap50", "train_accuracy"})) {
    const auto number = [&](int column) {
      std::string cell = row.cells[column];
      std::ranges::replace(cell, ',', '.');  // as a spreadsheet may have saved it
      double value = NAN;
      const char* end = std::from_chars(cell.data(), cell.data() + cell.size(), value).ptr;
      if (std::isfinite(value) && end == cell.data() + cell.size()) return value;
      throw io::FileError(file, row.line, fmt::format("'{}' is not a number", row.cells[column]));
    };
    const bool detects = !row.cells[5].empty();
    epochs.push_back({.epoch = static_cast<int>(epochs.size()) + 1,
                      .train_loss = number(0),
                      .train_accuracy = detects ? 0 : number(6),
                      .val_loss = number(1),
                      .val_score = number(detects ? 5 : 4),
                      .rate = number(2),
                      .seconds = number(3),
                      .measure = detects ? Measure::kAp50 : Measure::kAccuracy});
  }
  if (epochs.empty()) throw io::FileError(file, "has no epochs");
  return epochs;
}

fs::path make_folder(const fs::path& asked, std::string_view name) {
  if (!asked.empty()) {
    check_unused(asked);
    io::make_folders(asked);
    return asked;
  }
  io::make_folders("runs");
  for (int number = highest_number(name) + 1;; ++number) {
    fs::path folder = numbered_folder(name, number);
    if (!fs::exists(folder) && io::naming_the_file(folder, [&] { return fs::create_directory(folder); })) return folder;
  }
}

fs::path latest_folder(std::string_view name) {
  const int number = highest_number(name);
  return number > 0 ? numbered_folder(name, number) : fs::path();
}

bool is_file_of_run(const fs::path& path) {
  constexpr std::array kFiles{RunFolder::kLastModel, RunFolder::kBestModel, RunFolder::kCheckpoint,
                              RunFolder::kSettings,  RunFolder::kSplit,     RunFolder::kFingerprints,
                              RunFolder::kInherited, RunFolder::kMetrics,   RunFolder::kReport};
  return std::ranges::any_of(std::array{path, io::real_path(path)}, [&](const fs::path& file) {
    std::error_code said_on_writing;
    const auto is_beside = [&](const char* name) { return fs::exists(file.parent_path() / name, said_on_writing); };
    return std::ranges::contains(kFiles, file.filename().native()) && is_beside(RunFolder::kSettings) &&
           is_beside(RunFolder::kSplit);
  });
}

EarlierRun inherited_by(const TrainingJob& job) {
  EarlierRun earlier;
  if (!job.weights) return earlier;
  if (const fs::path folder = folder_of(job);
      job.resume && !folder.empty() && fs::exists(folder / RunFolder::kInherited)) {
    earlier.read(folder / RunFolder::kInherited);
  } else {
    earlier.add(job.weights->path());
  }
  return earlier;
}

RunFolder::RunFolder(const TrainingJob& job) : job_(job), path_(folder_of(job)) {
  if (job.resume && !path_.empty() && fs::exists(path_ / kSettings)) {
    lock_.emplace(path_);
    check_has_checkpoint(path_);
  } else {
    check_unused(path_);
    check_can_be_made(path_.empty() ? "runs" : path_);
  }
}

Checkpoint RunFolder::open(Lessons& lessons, const std::string& settings, const std::vector<Fingerprint>& fingerprints,
                           Observer& observer) {
  if (lock_) {
    check_same_run(settings, fingerprints, observer);
  } else {
    path_ = make_folder(path_, job_.architecture.name);
    lock_.emplace(path_);
    check_unused(path_);  // another run may have come and gone while this one read its data
    io::write_file(path_ / kSettings, settings);
  }
  for (const fs::path& file : fs::directory_iterator(path_)) {
    if (io::is_temporary(file)) fs::remove(file);
  }
  if (job_.weights && !fs::exists(path_ / kInherited)) {
    EarlierRun(job_.weights->path()).write(path_ / kInherited, lessons.syllabus().set.samples, fingerprints);
  }
  // These two hold paths, and the data may have moved.
  io::write_split_csv(path_ / kSplit, lessons.syllabus().set);
  write_fingerprints(path_ / kFingerprints, fingerprints);
  report_.emplace(path_ / kReport, heading_of(job_, lessons, path_), settings);
  if (fs::exists(path_ / kCheckpoint)) return Checkpoint(path_ / kCheckpoint);
  write_checkpoint({});
  return {};
}

void RunFolder::check_same_run(const std::string& settings, const std::vector<Fingerprint>& fingerprints,
                               Observer& observer) const {
  auto [changes, harmless] = compare_settings(path_ / kSettings, settings);
  if (fs::exists(path_ / kFingerprints)) {
    for (const std::string& change : compare_fingerprints(path_ / kFingerprints, fingerprints)) {
      changes.push_back("data: " + change);
    }
  }
  if (!changes.empty()) {
    throw io::FileError(path_, fmt::format("cannot be resumed, as this is not the run that it holds:\n  {}\n"
                                           "To go on in another way, start a new run with --weights {}",
                                           fmt::join(changes, "\n  "), (path_ / kLastModel).string()));
  }
  for (const std::string& change : harmless) observer.note("From here on the run may round differently. " + change);
}

void RunFolder::add_epoch(const Progress& progress, std::shared_ptr<const weights::ModelSnapshot> model,
                          std::shared_ptr<const Findings> findings) {
  findings_ = std::move(findings);
  epochs_ = progress.epochs;
  if (progress.best().epoch == epochs_.back().epoch) unwritten_best_ = model;
  unwritten_last_ = std::move(model);
}

void RunFolder::write_epochs(bool is_finished) {
  if (!unwritten_last_) return;
  std::exchange(unwritten_last_, nullptr)->write(path_ / kLastModel);
  if (unwritten_best_) std::exchange(unwritten_best_, nullptr)->write(path_ / kBestModel);
  io::write_file(path_ / kMetrics, metrics_csv(epochs_));
  if (findings_) report_->write({.epochs = epochs_}, *findings_, is_finished);
  io::sync_folder(path_);
}

void RunFolder::write_checkpoint(const Checkpoint& checkpoint) {
  write_epochs(checkpoint.progress().phase >= std::ssize(job_.architecture.training.phases));
  checkpoint.write(path_ / kCheckpoint);
  io::sync_folder(path_);
}

}  // namespace signet::tasks
