#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/data_set.hpp"
#include "tasks/data_choice.hpp"
#include "tasks/observer.hpp"
#include "tasks/predict.hpp"
#include "tasks/training/earlier_run.hpp"

namespace signet::tasks {

struct Score {
  int samples = 0;
  int correct = 0;
  int in_top5 = 0;  // with the true class among the five likeliest
  double loss_sum = 0;

  void add(const Prediction& prediction, int label);
  double accuracy() const { return static_cast<double>(correct) / samples; }
  double top5_accuracy() const { return static_cast<double>(in_top5) / samples; }
  double loss() const { return loss_sum / samples; }
};

struct SampleResult {
  io::Sample sample;  // whose label counts among the model's classes
  int predicted = 0;
  double confidence = 0;        // in the predicted class
  double true_probability = 0;  // that the true class was given
};

// Classes are numbered as in the model.
struct Evaluation {
  std::map<int, io::Part> parts;  // what was scored of each source; kUnassigned is all of it
  int unknown_class_samples = 0;  // left out, as the model has no class of their name
  int missing_samples = 0;        // left out, as their files are absent or cannot be read
  int trained_on_samples = 0;     // scored, although the model's run trained on them
  Score overall;
  std::map<int, Score> by_class;
  std::map<std::string, Score> by_signer;
  std::map<int, Score> by_source;
  // The cells of the confusion matrix that are not zero: how often the first class was taken for the second.
  std::map<std::pair<int, int>, int> confusion;
  std::vector<SampleResult> results;

  void add(const io::Sample& sample, const Prediction& prediction);
  // For each class that is a label or a prediction: the harmonic mean of its precision and its recall.
  std::map<int, double> f1_by_class() const;
  // Their mean, as scikit-learn takes it.
  double macro_f1() const;
};

// Keeps the part that is asked for, or all for kUnassigned. By default that is each source's test part, or else its
// validation part, or else all of it. Returns which it was for each source.
std::map<int, io::Part> keep_scored_parts(io::DataSet& data, std::optional<io::Part> asked);

// Scores what keep_scored_parts() keeps. Classes are matched to the model's by name. Several models are Streams.
Evaluation evaluate(std::span<Model> models, const DataChoice& choice, std::optional<io::Part> part, Observer& observer,
                    const EarlierRun& run = {});

inline Evaluation evaluate(Model& model, const DataChoice& choice, std::optional<io::Part> part, Observer& observer,
                           const EarlierRun& run = {}) {
  return evaluate({&model, 1}, choice, part, observer, run);
}

}  // namespace signet::tasks
