#include "tasks/evaluate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/names.hpp"
#include "tasks/photo_store.hpp"

namespace signet::tasks {
namespace {

using io::Part;

// A source with no split of its own is scored whole, even beside one that has.
void keep_part(io::DataSet& data, std::optional<Part> asked, Evaluation& evaluation) {
  std::map<int, Part> latest;
  for (const io::Sample& sample : data.samples) latest[sample.source] = std::max(latest[sample.source], sample.part);
  const auto scored_part = [&](int source) {
    return asked.value_or(latest[source] > Part::kTrain ? latest[source] : Part::kUnassigned);
  };
  std::erase_if(data.samples, [&](const io::Sample& sample) {
    return scored_part(sample.source) != Part::kUnassigned && sample.part != scored_part(sample.source);
  });
  if (data.samples.empty()) throw std::invalid_argument(fmt::format("the data has no {} part", io::name_of(*asked)));
  for (const auto& [source, part] : latest) evaluation.parts[source] = scored_part(source);
}

// Gives each sample the number that its class has in the model, and drops those whose class it lacks.
int relabel(io::DataSet& data, const Model& model, Observer& observer) {
  const std::vector<int> labels = io::match_names(data.classes, model.classes());
  std::vector<std::string> unknown;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (labels[i] < 0) unknown.push_back(data.classes[i]);
  }
  for (io::Sample& sample : data.samples) sample.label = labels[sample.label];
  data.classes = model.classes();
  const auto dropped = std::erase_if(data.samples, [](const io::Sample& sample) { return sample.label < 0; });
  if (data.samples.empty()) {
    throw std::runtime_error(fmt::format("the data's classes ({}) are not among the model's ({})", io::some_of(unknown),
                                         io::some_of(model.classes())));
  }
  if (dropped > 0) {
    observer.note(
        fmt::format("Left out {} photos of classes that the model does not have: {}", dropped, io::some_of(unknown)));
  }
  return static_cast<int>(dropped);
}

}  // namespace

void Score::add(const Prediction& prediction, int label) {
  ++photos;
  correct += prediction.label() == label ? 1 : 0;
  loss_sum -= prediction.log_probabilities[label];
}

Evaluation evaluate(Model& model, const DataChoice& choice, std::optional<Part> part, Observer& observer,
                    const EarlierRun& run) {
  io::DataSet data = index_chosen(choice);
  for (const std::string& note : data.notes) observer.note(note);
  Evaluation evaluation;
  keep_part(data, part, evaluation);
  evaluation.unknown_class_photos = relabel(data, model, observer);

  std::vector<io::Problem> problems;
  observer.progress("evaluating", 0, std::ssize(data.samples));
  predict_files(model, paths_of(data), [&](const FilePrediction& result) {
    observer.progress("evaluating", static_cast<Index>(result.file) + 1, std::ssize(data.samples));
    if (!result.problem.empty()) return problems.push_back({result.file, result.problem});
    const io::Sample& sample = data.samples[result.file];
    evaluation.trained_on_photos += run.part_of(sample.path) == Part::kTrain ? 1 : 0;
    evaluation.overall.add(result.prediction, sample.label);
    evaluation.by_class[sample.label].add(result.prediction, sample.label);
    evaluation.by_source[sample.source].add(result.prediction, sample.label);
    if (!sample.signer.empty()) evaluation.by_signer[sample.signer].add(result.prediction, sample.label);
    if (result.prediction.label() != sample.label) ++evaluation.mistakes[{sample.label, result.prediction.label()}];
  });
  if (!problems.empty() && (!choice.skip_bad || evaluation.overall.photos == 0)) throw UnreadablePhotos(problems);
  for (const io::Problem& problem : problems) observer.note("Skipped " + problem.message);
  return evaluation;
}

}  // namespace signet::tasks
