#include "tasks/train.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "io/file.hpp"
#include "io/shuffle.hpp"
#include "tasks/evaluate.hpp"
#include "tasks/run_folder.hpp"
#include "tasks/training_data.hpp"
#include "tasks/training_step.hpp"

namespace signet::tasks {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint64_t kShuffleStreams = std::uint64_t{1} << 32;  // clear of those that split the data

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

void check_recipe(const TrainingRecipe& recipe) {
  const auto require = [](const char* setting, double value, double least, double below) {
    if (value >= least && value < below) return;
    throw std::invalid_argument(
        fmt::format("the {} must be at least {} and below {}, not {:g}", setting, least, below, value));
  };
  require("number of phases", static_cast<double>(recipe.phases.size()), 1, 1e3);
  for (const Phase& phase : recipe.phases) {
    require("number of epochs", phase.epochs, 1, 1e6);
    require("learning rate", phase.rate, 0, 1e6);
  }
  require("batch", recipe.batch, 1, 1e6);
  require("number of batches to accumulate", recipe.accumulate, 1, 1e6);
  require("patience", recipe.patience, 0, 1e6);
  require("momentum", recipe.momentum, 0, 1);
  require("weight decay", recipe.weight_decay, 0, 1e6);
  require("rotation", recipe.augmentation.rotation, 0, 360);
  require("zoom", recipe.augmentation.zoom, 0, 1);
  require("shift", recipe.augmentation.shift, 0, 1);
  require("change of brightness", recipe.augmentation.brightness, 0, 1);
  require("change of colour", recipe.augmentation.colour, 0, 1);
  require("noise", recipe.augmentation.noise, 0, 256);
}

class Trainer {
 public:
  Trainer(const TrainingJob& job, TrainingData& data, const Device& device, Observer& observer)
      : recipe_(job.architecture.training),
        seed_(job.seed),
        data_(data),
        observer_(observer),
        model_(job.architecture, data.set.classes, job.architecture.input, device, job.seed),
        predictor_(model_, data.store.photos()),
        all_photos_(std::ssize(data.train) * recipe_.epochs()) {
    if (job.weights) {
      new_layers_ = job.weights->load_body(model_);
      observer.note(fmt::format("Starting from {}, with new weights for {}", job.weights->path().string(),
                                fmt::join(new_layers_, ", ")));
    }
    // A run that cannot fit in memory stops here, before it has made a folder.
    const auto largest_batch = [&](const auto& files) {
      return static_cast<int>(std::min<Index>(recipe_.batch, std::ssize(files)));
    };
    predictor_.program(largest_batch(data.val));
    for (const Phase& phase : recipe_.phases) {
      freeze(phase.freeze);
      TrainingStep(model_, recipe_, data.store.photos()).program(largest_batch(data.train));
    }
  }

  void run_phase(const Phase& phase, RunFolder& folder) {
    freeze(phase.freeze);
    TrainingStep step(model_, recipe_, data_.store.photos());
    const int epochs_before = folder.result().last.epoch;
    for (int done = 0; done < phase.epochs; ++done) {
      const int epoch = epochs_before + done + 1;
      const EpochMetrics metrics = run_epoch(step, epoch, [&](double share_of_epoch) {
        return phase.rate * rate_factor(recipe_.schedule, (done + share_of_epoch) / phase.epochs);
      });
      folder.add_epoch(metrics, model_);
      observer_.epoch(metrics, static_cast<int>(all_photos_ / std::ssize(data_.train)));

      const int fruitless = epoch - std::max(folder.result().best.epoch, epochs_before);
      if (recipe_.patience > 0 && fruitless >= recipe_.patience && done + 1 < phase.epochs) {
        observer_.note(fmt::format("Stopping early, as epoch {} is still the best", folder.result().best.epoch));
        all_photos_ -= (phase.epochs - done - 1) * std::ssize(data_.train);
        return;
      }
    }
  }

 private:
  // A batch norm goes with the layer before it. Layers that the starting weights lack are random, and never frozen.
  void freeze(const std::string& last) {
    Parameters& parameters = model_.parameters();
    parameters.unfreeze_all();
    if (last.empty()) return;
    const std::span body(parameters.layers().begin(), parameters.layers().end() - 1);
    if (last != kWholeBody && std::ranges::count(body, last) == 0) {
      throw std::invalid_argument(
          fmt::format("cannot freeze up to '{}': give {}, or one of {}", last, kWholeBody, fmt::join(body, ", ")));
    }
    bool past_last = false;
    for (const std::string& layer : body) {
      const bool is_batch_norm = parameters.named().contains(layer + ".mean");
      if (past_last && !is_batch_norm) break;
      if (std::ranges::count(new_layers_, layer) == 0) parameters.freeze(layer);
      past_last = past_last || layer == last;
    }
  }

  EpochMetrics run_epoch(TrainingStep& step, int epoch, const std::function<float(double)>& rate_at) {
    const Clock::time_point start = Clock::now();
    std::vector<int> order = data_.train;
    io::Random random(seed_, kShuffleStreams + epoch);
    io::shuffle(order, random);

    const Index photos = std::ssize(order);
    Index done = 0;
    float rate = 0;
    std::vector<std::int32_t> labels;
    for_each_batch(order, [&](const PhotoBatch& batch) {
      observer_.progress("training", photos * (epoch - 1) + done, all_photos_);
      labels.clear();
      for (const int file : batch.files) labels.push_back(data_.labels[file]);
      rate = rate_at(static_cast<double>(done) / photos);
      step.run(batch.picks, labels, rate);
      done += std::ssize(labels);
    });
    step.apply_accumulated();
    const auto [loss, correct] = step.take_totals();
    const Score val = validate();
    if (!std::isfinite(loss + val.loss())) {
      throw std::runtime_error(fmt::format(
          "training diverged in epoch {}, as the loss is no longer finite; try a lower learning rate", epoch));
    }
    observer_.progress("training", photos * epoch, all_photos_);
    return {epoch, loss / photos, correct / photos, val.loss(), val.accuracy(), rate, seconds_since(start)};
  }

  Score validate() {
    Score score;
    for_each_batch(data_.val, [&](const PhotoBatch& batch) {
      const std::vector<Prediction> predictions = predictor_.predict(batch.picks);
      for (std::size_t i = 0; i < predictions.size(); ++i) score.add(predictions[i], data_.labels[batch.files[i]]);
    });
    return score;
  }

  // Every photo was readable at the start, but a set that streams can be changed under the run.
  void for_each_batch(std::span<const int> order, const std::function<void(const PhotoBatch&)>& visit) {
    data_.store.for_each_batch(order, [&](const PhotoBatch& batch) {
      if (!batch.problems.empty()) throw std::runtime_error(batch.problems.front().message);
      visit(batch);
    });
  }

  TrainingRecipe recipe_;
  std::uint64_t seed_;
  TrainingData& data_;
  Observer& observer_;
  Model model_;
  Predictor predictor_;
  std::vector<std::string> new_layers_;
  Index all_photos_;  // that the whole run will train on
};

}  // namespace

void TrainingJob::start_from(const std::filesystem::path& model_file) {
  weights = std::make_shared<const weights::ModelFile>(model_file);
  architecture = weights->architecture_for(architecture);
  architecture.training = architecture.fine_tuning;
}

TrainingResult train(const TrainingJob& job, const Device& device, Observer& observer) {
  const Clock::time_point start = Clock::now();
  check_recipe(job.architecture.training);
  if (const std::string_view frames = job.architecture.frame_network; !frames.empty() && !job.weights) {
    throw std::invalid_argument(fmt::format(
        "{0} never trains its {1}, so it needs a trained one: give --weights with a {1} model file. `signet convert "
        "--list` shows where to get one, and how to convert it",
        job.architecture.name, frames));
  }
  const auto freezes = [](const Phase& phase) { return !phase.freeze.empty(); };
  if (!job.weights && std::ranges::any_of(job.architecture.training.phases, freezes)) {
    throw std::invalid_argument("layers can be frozen only when starting from weights, as they would stay random");
  }
  check_unused(job.out);
  TrainingData data = prepare_data(job, device, observer);
  observer.note(fmt::format("{} classes, {} photos for training and {} for validation, split {}",
                            data.set.classes.size(), data.train.size(), data.val.size(), data.split));
  if (!data.store.holds_all()) observer.note("The photos exceed their share of memory, so each epoch reads them again");

  Trainer trainer(job, data, device, observer);
  RunFolder folder(job, device, data.set, data.split);
  try {
    for (const Phase& phase : job.architecture.training.phases) {
      trainer.run_phase(phase, folder);
      folder.write();
    }
  } catch (...) {
    folder.write();  // the epochs before the failure are not lost
    throw;
  }
  TrainingResult result = folder.result();
  result.seconds = seconds_since(start);
  return result;
}

}  // namespace signet::tasks
