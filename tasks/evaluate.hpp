#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/data_set.hpp"
#include "tasks/data_choice.hpp"
#include "tasks/earlier_run.hpp"
#include "tasks/observer.hpp"
#include "tasks/predict.hpp"

namespace signet::tasks {

struct Score {
  int photos = 0;
  int correct = 0;
  double loss_sum = 0;

  void add(const Prediction& prediction, int label);
  double accuracy() const { return static_cast<double>(correct) / photos; }
  double loss() const { return loss_sum / photos; }
};

struct Evaluation {
  std::map<int, io::Part> parts;  // what was scored of each source; kUnassigned is all of it
  int unknown_class_photos = 0;   // left out, as the model has no class of their name
  int trained_on_photos = 0;      // scored, although the model's run trained on them
  Score overall;
  std::map<int, Score> by_class;  // by position among the model's classes
  std::map<std::string, Score> by_signer;
  std::map<int, Score> by_source;
  std::map<std::pair<int, int>, int> mistakes;  // how often the first class was taken for the second
};

// Scores one part of the data, or all of it for kUnassigned. By default that is each source's test part, or else
// its validation part, or else all of it. Classes are matched to the model's by name.
Evaluation evaluate(Model& model, const DataChoice& choice, std::optional<io::Part> part, Observer& observer,
                    const EarlierRun& run = {});

}  // namespace signet::tasks
