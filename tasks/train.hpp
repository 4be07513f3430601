#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "io/split.hpp"
#include "models/architecture.hpp"
#include "tasks/data_choice.hpp"
#include "tasks/observer.hpp"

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
};

struct TrainingResult {
  std::filesystem::path folder, model_file, best_model_file;
  EpochMetrics last, best;
  double seconds = 0;
};

// Reads and checks every photo, splits the data, trains a new model and writes a run folder.
TrainingResult train(const TrainingJob& job, const Device& device, Observer& observer);

}  // namespace signet::tasks
