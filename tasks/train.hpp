#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "io/split.hpp"
#include "models/architecture.hpp"
#include "tasks/data_choice.hpp"
#include "tasks/observer.hpp"
#include "weights/model_file.hpp"

namespace signet::tasks {

struct TrainingJob {
  Architecture architecture;  // with the input and training recipes to follow
  DataChoice data;
  bool balance = false;
  io::SplitRule split = io::SplitRule::kDefault;
  std::vector<std::string> val_signers;
  std::uint64_t seed = 0;
  std::filesystem::path out;  // by default a new folder under runs/
  // The most that the photos may take on the device. By default a quarter of a GPU's free memory, or 2 GiB.
  std::optional<std::size_t> photo_memory;
  std::shared_ptr<const weights::ModelFile> weights;  // without them, training starts from random ones

  // Transfer learning: starts from this model file under a new head. The architecture takes the file's settings and
  // input recipe, and its own recipe for fine-tuning, so change any of those afterwards.
  void start_from(const std::filesystem::path& model_file);
};

struct TrainingResult {
  std::filesystem::path folder, model_file, best_model_file;
  EpochMetrics last, best;
  double seconds = 0;
};

// Reads and checks every photo, splits the data, trains a new model and writes a run folder.
TrainingResult train(const TrainingJob& job, const Device& device, Observer& observer);

}  // namespace signet::tasks
