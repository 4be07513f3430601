#pragma once

#include <map>
#include <optional>
#include <string>

#include "tasks/average_precision.hpp"
#include "tasks/data_choice.hpp"
#include "tasks/observer.hpp"
#include "tasks/training/earlier_run.hpp"

namespace signet::tasks {

io::BoxSet index_chosen_boxes(const DataChoice& choice);

// For each class of the set that `choice` gives, its position among a model's, or -1. They go by name. Where either has
// only numbers they go by position, unless the set lists its classes and one side has all the names of the other.
std::vector<int> match_box_classes(const DataChoice& choice, const std::vector<std::string>& of_set,
                                   const std::vector<std::string>& of_model);

struct PhotoResult {
  io::Sample sample;
  io::Scene truth;
  FoundBoxes found;          // those over the usual threshold
  std::vector<int> matches;  // as DetectionScore::add() gives them
};

struct DetectorEvaluation {
  std::map<int, io::Part> parts;  // what was scored of each source; kUnassigned is all of it
  DetectionScore overall;
  std::map<int, int> photos_by_source;
  std::map<std::string, DetectionScore> by_signer;
  int missing_photos = 0;  // left out, as they cannot be read
  int trained_on_photos = 0;
  std::vector<PhotoResult> results;

  void add(const io::Sample& photo, const FoundBoxes& found, const io::Scene& truth);
};

// Scores the same parts as evaluate().
DetectorEvaluation evaluate_detector(Model& model, const DataChoice& choice, std::optional<io::Part> part,
                                     Observer& observer, const EarlierRun& earlier = {});

}  // namespace signet::tasks
