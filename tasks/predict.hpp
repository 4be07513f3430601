#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/program.hpp"
#include "io/cache.hpp"
#include "io/data_set.hpp"
#include "models/model.hpp"
#include "tasks/observer.hpp"

namespace signet::tasks {

struct Prediction {
  std::vector<float> log_probabilities;  // one for each of the model's classes
  std::vector<float> features;           // what the head reads, if they were asked for

  int label() const;
  // How many classes come before this one, from the likeliest on.
  int rank_of(int of_label) const;
  double probability(int of_label) const;
  std::vector<float> probabilities() const;
};

// One answer for several frames of a clip: the mean of their probabilities, and of their features.
Prediction vote(std::span<const Prediction> frames);

enum class Features : std::uint8_t { kLeaveOut, kInclude };

// Classifies samples that are on the device, as the model's reader makes them. The crops of a face vote.
class Predictor {
 public:
  Predictor(Model& model, const Tensor& samples, Features features = Features::kLeaveOut);

  std::vector<Prediction> predict(std::span<const std::int32_t> picks);

  // Its input is the picks. Asking for it checks that a batch will fit in memory.
  Program& program(int batch) { return programs_.at({batch}); }

 private:
  std::vector<Prediction> predict_each(std::span<const std::int32_t> picks);

  int crops_;
  Features features_;
  ProgramCache programs_;
};

// Models that answer together by adding their logits, as I3D's RGB and flow streams do.
class Streams {
 public:
  // Throws std::invalid_argument unless there is only one, or they all take clips and have the same classes.
  explicit Streams(std::span<const Model> models);

  // From a prediction of each model to one, in the classes of the first.
  Prediction combine(std::span<const Prediction> predictions) const;

 private:
  std::vector<std::vector<int>> labels_;  // for each model, its number for each class of the first
};

struct FilePrediction {
  std::size_t file = 0;  // a position in the list
  Prediction prediction;
  std::string problem;  // "path: cause" if the file could not be read, and then the prediction is all NaN
};

// Reports on each file in order, in memory that does not grow with their number.
void predict_samples(Model& model, std::vector<io::Sample> samples, const io::CacheSettings& cache, Observer& observer,
                     const std::function<void(const FilePrediction&)>& report, Features features = Features::kLeaveOut);
// The same for whole files, with no cache.
void predict_files(Model& model, const std::vector<std::filesystem::path>& files,
                   const std::function<void(const FilePrediction&)>& report, Features features = Features::kLeaveOut);

}  // namespace signet::tasks
