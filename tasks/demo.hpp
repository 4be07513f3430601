#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tasks/evaluate.hpp"
#include "tasks/train.hpp"

namespace signet::tasks {

struct DemoGuess {
  std::filesystem::path photo;
  std::string label;
  double confidence = 0;
};

struct DemoResult {
  TrainingResult training;
  Score unseen;                    // on hands that neither training nor validation saw
  std::vector<DemoGuess> guesses;  // for one of those from each class
};

// Draws synthetic hands into `out` (by default a new folder under runs/), trains the ASL CNN on them, and then
// evaluates and predicts from the saved model file.
DemoResult run_demo(const std::filesystem::path& out, const Device& device, Observer& observer);

}  // namespace signet::tasks
