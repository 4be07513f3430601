// The comparison of Schorr's slides: three systems for signs in video, on one split of one data set.
#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "tasks/evaluate.hpp"
#include "tasks/train.hpp"

namespace signet::tasks {

struct Comparison {
  TrainingJob shared;               // the data, split, seed and folder. Each system's run is a folder in that.
  std::filesystem::path mobilenet;  // a model file
  std::filesystem::path i3d;        // one of the flow stream; without it, I3D learns from scratch
  // Is given each system's architecture, once that has its weights and its stream.
  std::function<void(Architecture&)> adjust = [](Architecture& /*architecture*/) {};
};

struct SystemResult {
  std::string_view name;
  std::string_view published;  // the slides' accuracy on 20 of ChaLearn's gestures
  TrainingResult training;
  Evaluation evaluation;  // of the last epoch's model, on the test part if there is one, or else on validation
};

// With TrainingJob::resume, it goes on where it stopped.
std::vector<SystemResult> compare_systems(const Comparison& comparison, const Device& device, Observer& observer);

}  // namespace signet::tasks
