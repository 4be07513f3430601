#include "tasks/classifier_lessons.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tasks/live/calibration.hpp"
#include "tasks/reports/classifier_findings.hpp"
#include "tasks/training_data.hpp"

namespace signet::tasks {
namespace {

// Trained statistics are soon overwritten by those of tiny batches, and the model then scores well only in training.
void note_small_batch(const TrainingJob& job, const Model& model, Observer& observer) {
  constexpr int kLeastBatch = 4;
  const TrainingRecipe& recipe = job.architecture.training;
  const auto is_moved = [&](const auto& entry) {
    return entry.first.ends_with(".mean") && !model.parameters().is_frozen_for_good(layer_of(entry.first));
  };
  if (!job.weights || recipe.batch >= kLeastBatch || recipe.phases.back().freeze == kWholeBody) return;
  if (std::ranges::none_of(model.parameters().named(), is_moved)) return;
  observer.note(fmt::format("Batch norm's statistics are noisy in a batch of {}: take {} or more, or freeze its layers",
                            recipe.batch, kLeastBatch));
}

// Samples are known by their positions in the store. An answer is the log probability of each class.
class ClassifierLessons final : public Lessons {
 public:
  ClassifierLessons(const TrainingJob& job, const Device& device, Observer& observer)
      : choice_(job.data),
        data_(prepare_data(job, index_chosen(job.data, medium_of(job.architecture.input)), device, observer)),
        syllabus_{.set = data_.set, .split = data_.split, .train = data_.train, .val = data_.val},
        model_(job.architecture, data_.set.classes, data_.input, device, job.seed),
        predictor_(model_, data_.store.samples()) {
    for (const io::Sample& sample : data_.set.samples)
      syllabus_.answers.push_back(to_string(data_.set.classes[sample.label], sample.span));
    if (job.weights) syllabus_.new_layers = job.weights->load_body(model_);
    note_small_batch(job, model_, observer);
  }

  const Syllabus& syllabus() const override { return syllabus_; }
  Model& model() override { return model_; }

  Objective objective() override {
    return classification(model_, data_.store.samples(), model_.architecture().training.augmentation);
  }

  // Every sample was readable at the start, but a set that streams can be changed under the run.
  void for_each_batch(std::span<const int> order, const std::function<void(const Batch&)>& visit) override {
    std::vector<std::int32_t> labels;
    data_.store.for_each_batch(order, [&](const SampleBatch& batch) {
      if (!batch.problems.empty()) throw std::runtime_error(batch.problems.front().message);
      labels.clear();
      for (const int file : batch.files) labels.push_back(data_.labels[file]);
      visit({batch.picks, labels});
    });
  }

  void plan_answering(int batch) override { predictor_.program(batch); }

  std::vector<Answer> answer(std::span<const int> samples) override {
    std::vector<Answer> answers;
    for_each_batch(samples, [&](const Batch& batch) {
      for (Prediction& prediction : predictor_.predict(batch.picks)) {
        answers.push_back(std::move(prediction.log_probabilities));
      }
    });
    return answers;
  }

  Marks mark(std::span<const Answer> answers) override {
    Evaluation evaluation;
    auto answer = answers.begin();
    for (const io::Sample& sample : data_.set.samples) {
      if (sample.part == io::Part::kVal) evaluation.add(sample, {*answer++});
    }
    return {evaluation.overall.loss(), evaluation.overall.accuracy(),
            std::make_shared<const Findings>(findings_of(evaluation, model_, choice_))};
  }

  void finish(const std::vector<std::filesystem::path>& model_files) override {
    if (!model_.input().clip) live::calibrate(model_files, model_, data_);
  }

 private:
  DataChoice choice_;
  TrainingData data_;
  Syllabus syllabus_;
  Model model_;
  Predictor predictor_;
};

}  // namespace

std::unique_ptr<Lessons> classifier_lessons(const TrainingJob& job, const Device& device, Observer& observer) {
  return std::make_unique<ClassifierLessons>(job, device, observer);
}

}  // namespace signet::tasks
