#include "tasks/training/run_settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "io/content_hash.hpp"
#include "io/csv.hpp"
#include "io/file.hpp"
#include "io/names.hpp"
#include "tasks/version.hpp"

namespace signet::tasks {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

// Paths and messages. What the paths lead to is compared by content.
constexpr std::array kIncidental{"command", "data", "weights", "notes", "signer_pattern", "split"};
constexpr std::array kOfRounding{"signet", "device", "ranks"};

// 0.001, where the float's own digits would be 0.0010000000474974513.
double shortest(float value) { return std::stod(fmt::format("{}", value)); }

Json settings_of(const TrainingJob& job, const Syllabus& syllabus, const Model& model) {
  const weights::Metadata description = weights::describe(model);
  const TrainingRecipe& recipe = job.architecture.training;
  const Augmentation& augmentation = model.architecture().training.augmentation;
  const auto [classes, box, object, no_object] = recipe.loss_weights;
  const std::array loss_weights{shortest(classes), shortest(box), shortest(object), shortest(no_object)};
  Json phases;
  for (const auto& [epochs, rate, freeze] : recipe.phases)
    phases.push_back({{"epochs", epochs}, {"rate", shortest(rate)}, {"freeze", freeze}});
  return {{"signet", version()},
          {"command", job.command},
          {"device", model.parameters().device().description()},
          {"ranks", job.ranks->count()},
          {"model", job.architecture.name},
          {"network", Json::parse(description.at("settings"))},
          {"weights", job.weights ? Json(job.weights->path()) : Json()},
          {"weights_content", job.weights ? Json(io::hash_content(job.weights->path()).text()) : Json()},
          {"input", Json::parse(description.at("input"))},
          {"faces", model.input().faces.has_value()},
          {"l2_softmax", job.architecture.settings.l2_softmax},
          {"data", std::vector<std::string>(job.data.sources.begin(), job.data.sources.end())},
          {"classes", syllabus.set.classes},
          {"signer_pattern", job.data.signer_pattern},
          {"balance", job.balance},
          {"split", syllabus.split},
          {"seed", job.seed},
          {"phases", phases},
          {"batch", recipe.batch},
          {"accumulate", recipe.accumulate},
          {"patience", recipe.patience},
          {"optimizer", kOptimizerNames.at(static_cast<std::size_t>(recipe.optimizer))},
          {"schedule", kRateScheduleNames.at(static_cast<std::size_t>(recipe.schedule))},
          {"momentum", shortest(recipe.momentum)},
          {"weight_decay", shortest(recipe.weight_decay)},
          {"flip", augmentation.flip},
          {"rotation", shortest(augmentation.rotation)},
          {"zoom", shortest(augmentation.zoom)},
          {"shift", shortest(augmentation.shift)},
          {"brightness", shortest(augmentation.brightness)},
          {"colour", shortest(augmentation.colour)},
          {"noise", shortest(augmentation.noise)},
          {"loss_weights", job.architecture.is_detector() ? Json(loss_weights) : Json()},
          {"pictures", job.pictures},
          {"notes", syllabus.set.notes}};
}

bool is_among(std::span<const char* const> keys, const std::string& key) { return std::ranges::contains(keys, key); }

std::string shown(const Json& value) {
  constexpr std::size_t kLongest = 120;
  const std::string text = value.dump();
  return text.size() > kLongest ? text.substr(0, kLongest) + "..." : text;
}

// A setting that `before` lacks is newer than the run, which can only have had its default.
void add_differences(const std::string& name, const Json& before, const Json& now, std::vector<std::string>& lines) {
  if (before.is_object() && now.is_object()) {
    for (const auto& [key, value] : now.items()) {
      add_differences(fmt::format("{}.{}", name, key), before.value(key, value), value, lines);
    }
  } else if (before != now) {
    lines.push_back(fmt::format("{}: was {}, is {}", name, shown(before), shown(now)));
  }
}

// Those of `these` that `others` lacks.
std::vector<std::string> paths_only_in(const std::vector<Fingerprint>& these, const std::vector<Fingerprint>& others) {
  std::multiset<std::string> unmatched;
  for (const Fingerprint& other : others) unmatched.insert(other.content);
  std::vector<std::string> paths;
  for (const Fingerprint& one : these) {
    if (unmatched.extract(one.content).empty()) paths.push_back(one.path);
  }
  return paths;
}

}  // namespace

std::string settings_json(const TrainingJob& job, const Syllabus& syllabus, const Model& model) {
  return settings_of(job, syllabus, model).dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string substance_of(const std::string& settings) {
  Json substance = Json::parse(settings);
  for (const char* key : kIncidental) substance.erase(key);
  for (const char* key : kOfRounding) substance.erase(key);
  return substance.dump();
}

Differences compare_settings(const fs::path& saved, const std::string& now) {
  const Json before = io::naming_the_file(saved, [&] { return Json::parse(io::read_file(saved, kMaxSettingsBytes)); });
  if (!before.contains("ranks")) throw io::FileError(saved, "is not of a run that can be resumed");
  Differences differences;
  const Json settings = Json::parse(now);
  for (const auto& [key, value] : settings.items()) {
    if (is_among(kIncidental, key)) continue;
    add_differences(key, before.value(key, value), value,
                    is_among(kOfRounding, key) ? differences.of_rounding : differences.of_substance);
  }
  return differences;
}

std::vector<Fingerprint> fingerprints_of(const Syllabus& syllabus) {
  std::vector<Fingerprint> fingerprints;
  std::map<fs::path, std::string> contents;  // many clips may be cut from one long video
  for (std::size_t i = 0; i < syllabus.set.samples.size(); ++i) {
    const io::Sample& sample = syllabus.set.samples[i];
    std::string& content = contents[sample.path];
    if (content.empty()) content = io::hash_content(sample.path).text();
    fingerprints.push_back({sample.path, io::hash_bytes(content + syllabus.answers.at(i)).text(),
                            std::string(io::name_of(sample.part)), to_string(content, sample.span)});
  }
  return fingerprints;
}

void write_fingerprints(const fs::path& path, const std::vector<Fingerprint>& fingerprints) {
  std::string text = io::csv_row({"path", "content", "split", "sample"});
  for (const auto& [file, content, part, bytes] : fingerprints) text += io::csv_row({file, content, part, bytes});
  io::write_file(path, text);
}

std::vector<std::string> compare_fingerprints(const fs::path& saved, std::vector<Fingerprint> now) {
  std::vector<Fingerprint> before;
  for (const io::CsvRow& row : io::read_csv(saved, {"path", "content", "split"})) {
    before.push_back({row.cells[0], row.cells[1], row.cells[2]});
  }
  const auto is_for_testing = [](const Fingerprint& one) { return one.part == io::name_of(io::Part::kTest); };
  std::erase_if(before, is_for_testing);
  std::erase_if(now, is_for_testing);
  std::vector<std::string> changes;
  if (const auto added = paths_only_in(now, before); !added.empty()) {
    changes.push_back("new, changed or relabelled: " + io::some_of(added));
  }
  if (const auto removed = paths_only_in(before, now); !removed.empty()) {
    changes.push_back("no longer there as it was: " + io::some_of(removed));
  }
  const auto alike = [](const Fingerprint& a, const Fingerprint& b) {
    return a.content == b.content && a.part == b.part;
  };
  if (changes.empty() && !std::ranges::equal(before, now, alike)) {
    changes.emplace_back("the same samples are split or ordered differently");
  }
  return changes;
}

}  // namespace signet::tasks
