#pragma once

#include "tasks/drawn_hands.hpp"
#include "tasks/evaluate.hpp"
#include "tasks/train.hpp"
#include "tests/support/tensors.hpp"
#include "weights/model_file.hpp"

namespace signet::testing {

struct Listener final : tasks::Observer {
  void note(const std::string& text) override { notes += text + "\n"; }
  void epoch(const tasks::EpochMetrics& metrics, int /*epochs*/) override { epochs.push_back(metrics); }
  bool wants_to_stop() override { return steps_to_stop && (*steps_to_stop)-- == 0; }

  std::optional<int> steps_to_stop;
  std::string notes;
  std::vector<tasks::EpochMetrics> epochs;
};

// Six classes of five photos: 24 to train on, in batches of 16 and 8, and 6 to validate.
struct SmallRun {
  SmallRun() {
    tasks::draw_hands(photos, 5, 24, 1);
    job.architecture.input.width = job.architecture.input.height = 16;
    recipe.phases[0].epochs = 2;
    recipe.batch = 16;
  }

  tasks::TrainingResult train(const Device& device = Device::open("cpu")) {
    job.out = folder / ("run" + std::to_string(++runs));
    listener = {};
    return tasks::train(job, device, listener);
  }

  tasks::Evaluation evaluate(const std::filesystem::path& model_file, const tasks::DataChoice& data,
                             const Device& device = Device::open("cpu")) {
    Model model = weights::load_model(model_file, device);
    return tasks::evaluate(model, data, {}, listener);
  }

  TemporaryFolder folder;
  std::filesystem::path photos = folder / "photos";
  tasks::TrainingJob job{.architecture = asl_cnn(), .data = {{photos}}};
  TrainingRecipe& recipe = job.architecture.training;
  Listener listener;
  int runs = 0;
};

}  // namespace signet::testing
