#include "tasks/train.hpp"

#include <fmt/core.h>

#include <chrono>
#include <cmath>
#include <unordered_map>

#include "io/names.hpp"
#include "io/selection.hpp"
#include "io/shuffle.hpp"
#include "tasks/evaluate.hpp"
#include "tasks/photo_store.hpp"
#include "tasks/run_folder.hpp"
#include "tasks/training_step.hpp"

namespace signet::tasks {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

void check_recipe(const TrainingRecipe& recipe) {
  const auto require = [](const char* setting, double value, double least, double below) {
    if (value >= least && value < below) return;
    throw std::invalid_argument(
        fmt::format("the {} must be at least {} and below {}, not {:g}", setting, least, below, value));
  };
  require("number of epochs", recipe.epochs, 1, 1e6);
  require("batch", recipe.batch, 1, 1e6);
  require("learning rate", recipe.rate, 0, 1e6);
  require("momentum", recipe.momentum, 0, 1);
  require("weight decay", recipe.weight_decay, 0, 1e6);
  require("rotation", recipe.augmentation.rotation, 0, 360);
  require("zoom", recipe.augmentation.zoom, 0, 1);
  require("noise", recipe.augmentation.noise, 0, 256);
}

// The photos of a run, read, balanced and split. Files are named by their positions in the store.
struct TrainingData {
  io::DataSet set;
  PhotoStore store;
  std::string split;
  std::vector<int> train, val;
  std::vector<std::int32_t> labels;
};

TrainingData prepare(const TrainingJob& job, const Device& device, Observer& observer) {
  io::DataSet set = index_chosen(job.data);
  const std::vector<std::filesystem::path> files = paths_of(set);
  const std::size_t memory =
      job.photo_memory.value_or(device.is_gpu() ? device.free_bytes() / 4 : std::size_t{2} << 30);
  PhotoStore store(device, files, job.architecture.input, job.architecture.training.batch, memory);

  const std::vector<io::Problem> problems = store.read_all(observer);
  if (!problems.empty() && (!job.data.skip_bad || problems.size() == files.size())) throw UnreadablePhotos(problems);
  std::vector<std::size_t> unreadable;
  for (const auto& [index, message] : problems) {
    unreadable.push_back(index);
    set.notes.push_back("Skipped " + message);
  }
  io::drop_samples(set, unreadable);
  if (set.classes.size() < 2)
    throw std::runtime_error("training needs at least two classes, and the data has only " + io::some_of(set.classes));
  if (job.balance) io::balance(set, job.seed);
  std::string split = io::split(set, {job.split, job.val_signers, job.seed});

  std::unordered_map<std::string, int> position;
  for (int i = 0; i < std::ssize(files); ++i) position[files[i]] = i;
  TrainingData data{
      std::move(set), std::move(store), std::move(split), {}, {}, std::vector<std::int32_t>(files.size())};
  for (const io::Sample& sample : data.set.samples) {
    const int file = position.at(sample.path);
    data.labels[file] = sample.label;
    if (sample.part == io::Part::kTrain) data.train.push_back(file);
    if (sample.part == io::Part::kVal) data.val.push_back(file);
  }
  return data;
}

class Trainer {
 public:
  Trainer(const TrainingJob& job, TrainingData& data, const Device& device)
      : recipe_(job.architecture.training),
        seed_(job.seed),
        data_(data),
        model_(job.architecture, data.set.classes, job.architecture.input, device, job.seed),
        step_(model_, recipe_, data.store.photos()),
        predictor_(model_, data.store.photos()) {
    // A run that cannot fit in memory stops here, before it has made a folder.
    step_.program(static_cast<int>(std::min<Index>(recipe_.batch, std::ssize(data.train))));
    predictor_.program(static_cast<int>(std::min<Index>(recipe_.batch, std::ssize(data.val))));
  }

  const Model& model() const { return model_; }

  EpochMetrics run_epoch(int epoch, Observer& observer) {
    const Clock::time_point start = Clock::now();
    const Index photos = std::ssize(data_.train);
    const Index all_photos = photos * recipe_.epochs;
    Index done = photos * (epoch - 1);
    std::vector<int> order = data_.train;
    io::Random random(seed_, kShuffleStreams + epoch);
    io::shuffle(order, random);

    float rate = 0;
    std::vector<std::int32_t> labels;
    data_.store.for_each_batch(order, [&](const PhotoBatch& batch) {
      if (!batch.problems.empty()) throw UnreadablePhotos(batch.problems);
      labels.clear();
      for (const int file : batch.files) labels.push_back(data_.labels[file]);
      rate = recipe_.rate * rate_factor(recipe_.schedule, static_cast<double>(done) / static_cast<double>(all_photos));
      observer.progress("training", done, all_photos);
      step_.run(batch.picks, labels, rate);
      done += std::ssize(labels);
    });
    const auto [loss, correct] = step_.take_totals();
    const Score val = validate();
    if (!std::isfinite(loss + val.loss())) {
      throw std::runtime_error(fmt::format(
          "training diverged in epoch {}, as the loss is no longer finite; try a lower learning rate", epoch));
    }
    observer.progress("training", done, all_photos);
    return {epoch, loss / photos, correct / photos, val.loss(), val.accuracy(), rate, seconds_since(start)};
  }

 private:
  static constexpr std::uint64_t kShuffleStreams = std::uint64_t{1} << 32;  // clear of those that split the data

  Score validate() {
    Score score;
    data_.store.for_each_batch(data_.val, [&](const PhotoBatch& batch) {
      if (!batch.problems.empty()) throw UnreadablePhotos(batch.problems);
      const std::vector<Prediction> predictions = predictor_.predict(batch.picks);
      for (std::size_t i = 0; i < predictions.size(); ++i) score.add(predictions[i], data_.labels[batch.files[i]]);
    });
    return score;
  }

  TrainingRecipe recipe_;
  std::uint64_t seed_;
  TrainingData& data_;
  Model model_;
  TrainingStep step_;
  Predictor predictor_;
};

}  // namespace

TrainingResult train(const TrainingJob& job, const Device& device, Observer& observer) {
  const Clock::time_point start = Clock::now();
  check_recipe(job.architecture.training);
  check_unused(job.out);
  TrainingData data = prepare(job, device, observer);
  for (const std::string& note : data.set.notes) observer.note(note);
  observer.note(fmt::format("{} classes, {} photos for training and {} for validation, split {}",
                            data.set.classes.size(), data.train.size(), data.val.size(), data.split));
  if (!data.store.holds_all()) observer.note("The photos exceed their share of memory, so each epoch reads them again");

  Trainer trainer(job, data, device);
  RunFolder folder(job, device, data.set, data.split);
  try {
    for (int epoch = 1; epoch <= job.architecture.training.epochs; ++epoch) {
      const EpochMetrics metrics = trainer.run_epoch(epoch, observer);
      folder.add_epoch(metrics, trainer.model());
      observer.epoch(metrics, job.architecture.training.epochs);
    }
  } catch (...) {
    folder.write();  // the epochs before the failure are not lost
    throw;
  }
  folder.write();
  TrainingResult result = folder.result();
  result.seconds = seconds_since(start);
  return result;
}

}  // namespace signet::tasks
