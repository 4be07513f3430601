#include "tasks/evaluate_detector.hpp"

#include <algorithm>
#include <ranges>

#include "io/box_sources.hpp"
#include "io/names.hpp"
#include "io/selection.hpp"
#include "tasks/evaluate.hpp"
#include "tasks/samples/sample_store.hpp"

namespace signet::tasks {
namespace {

std::vector<std::string> chosen_classes(const io::BoxSet& set, const std::string& choice) {
  io::DataSet one_of_each{.classes = set.classes};
  for (const int label : in_order(set.classes.size())) one_of_each.samples.push_back({.label = label});
  if (!choice.empty()) io::keep_classes(one_of_each, choice);
  return one_of_each.classes;
}

void keep_box_classes(io::BoxSet& set, const std::string& choice) {
  const std::vector<std::string> chosen = chosen_classes(set, choice);
  const std::vector<int> kept = io::match_names(set.classes, chosen);
  // Numbers stand for positions, so those that are left keep theirs.
  if (!io::are_only_numbers(set.classes)) return set.relabel(kept, chosen);
  std::vector<int> labels = in_order(kept.size());
  for (int& label : labels) label = kept[label] < 0 ? -1 : label;
  set.relabel(labels, set.classes);
}

// A BoxSet does not tell classes that are named 0 and 1 from those that have no names.
bool lists_its_classes(const DataChoice& choice) {
  std::vector<std::string> ignored;
  return std::ranges::any_of(io::read_box_sources(choice.sources, ignored),
                             [](const io::BoxSource& source) { return !source.classes.empty(); });
}

// Returns the model's label for each of the set's classes, or -1 for one that is not scored.
std::vector<int> take_model_classes(io::BoxSet& set, const DataChoice& choice, const Model& model, Observer& observer) {
  std::vector<int> labels = match_box_classes(choice, set.classes, model.classes());
  const std::vector<std::string> chosen = chosen_classes(set, choice.classes);
  std::vector<std::string> unknown;
  for (const auto& [name, label] : std::views::zip(set.classes, labels)) {
    if (!std::ranges::contains(chosen, name)) {
      label = -1;
    } else if (label < 0) {
      unknown.push_back(name);
    }
  }
  if (!unknown.empty()) observer.note("Left out as classes that the model lacks: " + io::some_of(unknown));
  set.relabel(labels, model.classes());
  return labels;
}

}  // namespace

io::BoxSet index_chosen_boxes(const DataChoice& choice) {
  io::BoxSet set = io::index_boxes(choice.sources);
  if (!choice.classes.empty()) keep_box_classes(set, choice.classes);
  if (!choice.signer_pattern.empty()) io::find_signers(set.photos, choice.signer_pattern);
  return set;
}

std::vector<int> match_box_classes(const DataChoice& choice, const std::vector<std::string>& of_set,
                                   const std::vector<std::string>& of_model) {
  std::vector<int> by_name = io::match_names(of_set, of_model);
  if (!io::are_only_numbers(of_set) && !io::are_only_numbers(of_model)) return by_name;
  std::vector<int> by_position = in_order(of_set.size());
  std::ranges::replace_if(by_position, [&](int label) { return label >= std::ssize(of_model); }, -1);
  const bool matches_as_many = std::ranges::count(by_name, -1) == std::ranges::count(by_position, -1);
  return matches_as_many && by_name != by_position && lists_its_classes(choice) ? by_name : by_position;
}

void DetectorEvaluation::add(const io::Sample& photo, const FoundBoxes& found, const io::Scene& truth) {
  const std::vector<int> matches = overall.add(found, truth);
  ++photos_by_source[photo.source];
  if (!photo.signer.empty()) by_signer[photo.signer].add(found, truth);
  const auto kept =
      std::ranges::count_if(found, [](const FoundBox& box) { return box.score > Suppression().threshold; });
  results.push_back({photo, truth, {found.begin(), found.begin() + kept}, {matches.begin(), matches.begin() + kept}});
}

DetectorEvaluation evaluate_detector(Model& model, const DataChoice& choice, std::optional<io::Part> part,
                                     Observer& observer, const EarlierRun& earlier) {
  DataChoice every_class = choice;  // as positions count in the whole list
  every_class.classes.clear();
  io::BoxSet set = index_chosen_boxes(every_class);
  for (const std::string& note : set.photos.notes) observer.note(note);
  const std::vector<int> scored = take_model_classes(set, choice, model, observer);
  DetectorEvaluation evaluation{.parts = keep_scored_parts(set.photos, part)};
  const std::vector<io::Sample>& photos = set.photos.samples;

  std::vector<std::filesystem::path> files(photos.size());
  std::ranges::transform(photos, files.begin(), &io::Sample::path);
  std::vector<io::Problem> problems;
  observer.progress("scoring", 0, std::ssize(files));
  detect_files(model, files, kForScoring, [&](const FileDetection& result) {
    const io::Sample& photo = photos[result.file];
    observer.progress("scoring", static_cast<Index>(result.file) + 1, std::ssize(files));
    if (!result.problem.empty()) return problems.push_back({result.file, result.problem});
    FoundBoxes found = result.boxes;
    std::erase_if(found, [&](const FoundBox& box) { return !std::ranges::contains(scored, box.label); });
    evaluation.add(photo, found, set.scene_of(photo));
    evaluation.trained_on_photos += earlier.part_of(photo) == io::Part::kTrain ? 1 : 0;
  });
  if (!problems.empty() && !choice.skip_bad) throw UnreadableSamples(problems, "photo");
  for (const io::Problem& problem : problems) observer.note("Skipped " + problem.message);
  evaluation.missing_photos = static_cast<int>(problems.size());
  if (evaluation.overall.by_class().empty()) {
    throw std::runtime_error("the photos have no boxes of the model's classes: " + io::some_of(model.classes()));
  }
  return evaluation;
}

}  // namespace signet::tasks
