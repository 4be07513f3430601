#include "tasks/evaluate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "io/names.hpp"
#include "tasks/samples/sample_store.hpp"

namespace signet::tasks {
namespace {

using io::Part;

// Gives each sample the number that its class has in the model, and drops those whose class it lacks.
int relabel(io::DataSet& data, const Model& model, Observer& observer) {
  const std::vector<int> labels = io::match_names(data.classes, model.classes());
  std::vector<std::string> unknown;
  for (const auto& [name, label] : std::views::zip(data.classes, labels)) {
    if (label < 0) unknown.push_back(name);
  }
  for (io::Sample& sample : data.samples) sample.label = labels[sample.label];
  data.classes = model.classes();
  const auto dropped = std::erase_if(data.samples, [](const io::Sample& sample) { return sample.label < 0; });
  if (data.samples.empty()) {
    throw std::runtime_error(fmt::format("the data's classes ({}) are not among the model's ({})", io::some_of(unknown),
                                         io::some_of(model.classes())));
  }
  if (dropped > 0) {
    observer.note(fmt::format("Left out {} {}s of classes that the model does not have: {}", dropped,
                              model.input().noun(), io::some_of(unknown)));
  }
  return static_cast<int>(dropped);
}

// Those that would have been scored.
int count_absent(const io::DataSet& data, const Model& model, const Evaluation& evaluation) {
  std::vector<std::string> labels;
  for (const io::Absentee& one : data.absent) {
    const auto scored = evaluation.parts.find(one.source);
    if (scored == evaluation.parts.end()) continue;
    if (scored->second == Part::kUnassigned || scored->second == one.part) labels.push_back(one.label);
  }
  return static_cast<int>(std::ssize(labels) - std::ranges::count(io::match_names(labels, model.classes()), -1));
}

}  // namespace

std::map<int, Part> keep_scored_parts(io::DataSet& data, std::optional<Part> asked) {
  std::map<int, Part> parts;
  for (const io::Sample& sample : data.samples) parts[sample.source] = std::max(parts[sample.source], sample.part);
  for (auto& [source, part] : parts) part = asked.value_or(part > Part::kTrain ? part : Part::kUnassigned);
  std::erase_if(data.samples, [&](const io::Sample& sample) {
    return parts[sample.source] != Part::kUnassigned && sample.part != parts[sample.source];
  });
  for (const auto& [source, part] : parts) {
    if (std::ranges::contains(data.samples, source, &io::Sample::source)) continue;
    const std::string set = parts.size() > 1 ? fmt::format("set {}", source + 1) : "the data";
    throw std::invalid_argument(fmt::format("{} has no {} part", set, io::name_of(part)));
  }
  return parts;
}

void Score::add(const Prediction& prediction, int label) {
  ++samples;
  correct += prediction.label() == label ? 1 : 0;
  in_top5 += prediction.rank_of(label) < 5 ? 1 : 0;
  loss_sum -= prediction.log_probabilities[label];
}

void Evaluation::add(const io::Sample& sample, const Prediction& prediction) {
  overall.add(prediction, sample.label);
  by_class[sample.label].add(prediction, sample.label);
  by_source[sample.source].add(prediction, sample.label);
  if (!sample.signer.empty()) by_signer[sample.signer].add(prediction, sample.label);
  const int predicted = prediction.label();
  ++confusion[{sample.label, predicted}];
  results.push_back({sample, predicted, prediction.probability(predicted), prediction.probability(sample.label)});
}

// 2PR / (P + R) comes to twice the hits, over the class's row and column together.
std::map<int, double> Evaluation::f1_by_class() const {
  std::map<int, int> hits, mentions;
  for (const auto& [cell, count] : confusion) {
    mentions[cell.first] += count;
    mentions[cell.second] += count;
    if (cell.first == cell.second) hits[cell.first] = count;
  }
  std::map<int, double> f1;
  for (const auto& [label, count] : mentions) f1[label] = 2.0 * hits[label] / count;
  return f1;
}

double Evaluation::macro_f1() const {
  const std::map<int, double> all = f1_by_class();
  double total = 0;
  for (const auto& [label, f1] : all) total += f1;
  return total / static_cast<double>(all.size());
}

Evaluation evaluate(std::span<Model> models, const DataChoice& choice, std::optional<Part> part, Observer& observer,
                    const EarlierRun& run) {
  const Streams streams(models);
  const InputRecipe& input = models.front().input();
  io::DataSet data = index_chosen(choice, medium_of(input, choice.sources));
  for (const std::string& note : data.notes) observer.note(note);
  Evaluation evaluation{.parts = keep_scored_parts(data, part)};
  evaluation.unknown_class_samples = relabel(data, models.front(), observer);

  // One model after another goes through the data. A sample's answers are kept only until the last is in.
  const Index count = std::ssize(data.samples), total = count * std::ssize(models);
  std::vector<std::vector<Prediction>> answers(count);
  std::vector<io::Problem> problems;
  Index done = 0;
  observer.progress("evaluating", 0, total);
  for (Model& model : models) {
    predict_samples(model, data.samples, choice.cache, observer, [&](const FilePrediction& result) {
      observer.progress("evaluating", ++done, total);
      std::vector<Prediction>& so_far = answers[result.file];
      if (std::ssize(so_far) < &model - models.data()) return;  // an earlier model could not read it
      if (!result.problem.empty()) return problems.push_back({result.file, result.problem});
      so_far.push_back(result.prediction);
      if (so_far.size() < models.size()) return;
      const io::Sample& sample = data.samples[result.file];
      evaluation.add(sample, streams.combine(std::exchange(so_far, {})));
      evaluation.trained_on_samples += run.part_of(sample) == Part::kTrain ? 1 : 0;
    });
  }
  check_skippable(problems, data.samples.size(), choice.skip_bad, input.noun());
  for (const io::Problem& problem : problems) observer.note("Skipped " + problem.message);
  evaluation.missing_samples = count_absent(data, models.front(), evaluation) + static_cast<int>(problems.size());
  return evaluation;
}

}  // namespace signet::tasks
