#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "cli/console.hpp"
#include "cli/verbs.hpp"
#include "tasks/evaluate.hpp"
#include "weights/model_file.hpp"

namespace signet::cli {
namespace {

struct EvalFlags {
  std::string model_file, part;
  tasks::DataChoice data;
  ComputeFlags compute;
};

Json row(const std::string& name, const tasks::Score& score) {
  return {{"name", name}, {"photos", score.photos}, {"correct", score.correct}, {"accuracy", score.accuracy()}};
}

Json to_json(const tasks::Evaluation& evaluation, const Model& model, const tasks::DataChoice& data) {
  Json json{{"accuracy", evaluation.overall.accuracy()},
            {"loss", evaluation.overall.loss()},
            {"photos", evaluation.overall.photos},
            {"unknown_class_photos", evaluation.unknown_class_photos},
            {"trained_on_photos", evaluation.trained_on_photos},
            {"device", model.parameters().device().name()}};
  for (const char* list : {"sources", "classes", "signers", "mistakes"}) json[list] = Json::array();
  for (const auto& [source, score] : evaluation.by_source) {
    const io::Part part = evaluation.parts.at(source);
    json["sources"].push_back(row(data.sources.at(source), score));
    json["sources"].back()["part"] = part == io::Part::kUnassigned ? "all" : io::name_of(part);
  }
  for (const auto& [label, score] : evaluation.by_class) json["classes"].push_back(row(model.classes()[label], score));
  for (const auto& [signer, score] : evaluation.by_signer) json["signers"].push_back(row(signer, score));

  std::vector<std::pair<std::pair<int, int>, int>> mistakes(evaluation.mistakes.begin(), evaluation.mistakes.end());
  std::ranges::stable_sort(mistakes, std::greater(), [](const auto& mistake) { return mistake.second; });
  for (const auto& [labels, count] : mistakes) {
    json["mistakes"].push_back(
        {{"label", model.classes()[labels.first]}, {"taken_for", model.classes()[labels.second]}, {"photos", count}});
  }
  return json;
}

void print_table(const char* heading, const Json& rows) {
  if (rows.empty()) return;
  fmt::print("\n{:>8} {:>8}  {}\n", "accuracy", "photos", heading);
  for (const Json& entry : rows) {
    const std::string part = entry.contains("part") ? " (" + entry["part"].get<std::string>() + ")" : "";
    fmt::print("{:8.4f} {:8}  {}{}\n", entry["accuracy"].get<double>(), entry["photos"].get<int>(),
               entry["name"].get<std::string>(), part);
  }
}

void print_report(const Json& json) {
  constexpr std::size_t kMistakesShown = 5;
  fmt::print("Accuracy {:.4f} on {} photos, loss {:.4f}\n", json["accuracy"].get<double>(), json["photos"].get<int>(),
             json["loss"].get<double>());
  if (const int learned = json["trained_on_photos"]; learned > 0) {
    fmt::print("The model was trained on {} of these. For those that it was not, give its run's split.csv as DATA.\n",
               learned);
  }
  print_table("data", json["sources"]);
  print_table("class", json["classes"]);
  print_table("signer", json["signers"]);
  if (!json["mistakes"].empty()) fmt::print("\nMost common mistakes\n");
  for (std::size_t i = 0; i < std::min(json["mistakes"].size(), kMistakesShown); ++i) {
    const Json& mistake = json["mistakes"][i];
    fmt::print("{:8}  {} taken for {}\n", mistake["photos"].get<int>(), mistake["label"].get<std::string>(),
               mistake["taken_for"].get<std::string>());
  }
}

void run(const EvalFlags& flags) {
  Model model = weights::load_model(flags.model_file, flags.compute.open());
  Console console;
  const auto part = flags.part.empty() ? std::nullopt : std::optional(io::part_named(flags.part));
  const Json json = to_json(tasks::evaluate(model, flags.data, part, console, tasks::EarlierRun(flags.model_file)),
                            model, flags.data);
  flags.compute.json ? print_json(json) : print_report(json);
}

}  // namespace

void add_eval(CLI::App& program) {
  const auto flags = std::make_shared<EvalFlags>();
  CLI::App& verb = *program.add_subcommand("eval", "Score a model on labelled photos, for each class and signer");
  verb.add_option("MODEL_FILE", flags->model_file, "A .safetensors file that train wrote")->required();
  add_data_flags(verb, flags->data);
  verb.add_option("--part", flags->part, "By default the data's test part, or else its val part, or else all")
      ->check(CLI::IsMember({"train", "val", "test", "all"}));
  flags->compute.add_to(verb);
  verb.callback([flags] { run(*flags); });
}

}  // namespace signet::cli
