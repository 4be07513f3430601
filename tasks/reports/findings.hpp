// How a model did on some data, in the terms that a report shows, whether it classifies or detects.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "io/data_set.hpp"
#include "tasks/observer.hpp"

namespace signet::tasks {

inline constexpr int kMistakesShown = 24;

// Of the samples or true boxes of a class, a signer or a data set.
struct Tally {
  std::string name;
  int count = 0;
  int hits = 0;
  int claims = 0;  // how often the model said that it saw one
  std::optional<double> average_precision;
};

// A box on a picture, in shares of its size.
struct Outline {
  std::string kind;  // truth, found, missed or false
  float left = 0, top = 0, width = 0, height = 0;
};

struct Mistake {
  io::Sample sample;
  std::string what, remark;
  std::vector<Outline> boxes;
};

struct PrecisionCurve {
  std::string name;
  std::vector<std::array<float, 3>> points;  // recall, precision and score
};

struct Findings {
  Measure measure = Measure::kAccuracy;
  bool of_clips = false;
  Tally overall;
  std::vector<Tally> classes, signers, sources;
  std::vector<Mistake> mistakes;  // the worst, from the worst on

  // Of a classifier.
  int in_top5 = 0;
  double macro_f1 = 0;
  std::vector<std::array<int, 3>> confusion;  // true class, class given and count, where that is not zero

  // Of a detector.
  std::vector<PrecisionCurve> curves;
  float least_score = 0;  // of the boxes that the tallies and mistakes count
};

}  // namespace signet::tasks
