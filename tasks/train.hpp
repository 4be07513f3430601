#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include "io/split.hpp"
#include "kernels/ranks.hpp"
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
  // Continues the run in `out`, or else the model's latest under runs/, or starts it if nothing was saved yet.
  bool resume = false;
  // Between checkpoints. By default a twentieth of the time that the run has taken, from ten seconds to ten minutes.
  std::optional<double> checkpoint_seconds;
  std::vector<std::string> command;  // that asked for this run, if one did, for the run folder's records
  bool pictures = true;              // whether the report shows the worst mistakes, or only names them
  // The processes that share each batch; see world.hpp. Rank 0 writes the run folder.
  std::shared_ptr<kernels::Ranks> ranks = std::make_shared<kernels::Ranks>();

  // Transfer learning: starts from this model file under a new head. The architecture takes the file's settings and
  // input recipe, and its own recipe for fine-tuning, so change any of those afterwards.
  void start_from(const std::filesystem::path& model_file);
  // After that: has a classifier of photos learn from the faces in the data, which may then be clips.
  void follow_faces(FaceRecipe faces);
};

struct TrainingResult {
  std::filesystem::path folder, model_file, best_model_file, report;  // empty on all ranks but 0
  EpochMetrics last, best;
  double seconds = 0;
};

// The Observer asked to stop, and the run is saved.
class Interrupted : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Reads and checks every sample, splits the data, trains a model and writes a run folder.
TrainingResult train(const TrainingJob& job, const Device& device, Observer& observer);

}  // namespace signet::tasks
