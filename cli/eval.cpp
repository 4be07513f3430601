#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "cli/console.hpp"
#include "cli/detections.hpp"
#include "cli/outputs.hpp"
#include "cli/page_flags.hpp"
#include "cli/streams.hpp"
#include "cli/verbs.hpp"
#include "engine/fp8.hpp"
#include "io/file.hpp"
#include "tasks/fp8.hpp"
#include "tasks/reports/classifier_findings.hpp"
#include "tasks/reports/detector_findings.hpp"
#include "tasks/reports/report.hpp"
#include "weights/fp8_ranges.hpp"

namespace signet::cli {
namespace {

using Paths = std::vector<std::filesystem::path>;

struct EvalFlags {
  std::string model_file, part, report, out;
  bool pictures = true;
  tasks::DataChoice data;
  ComputeFlags compute;
};

Json row(const std::string& name, const tasks::Score& score) {
  return {{"name", name},
          {"samples", score.samples},
          {"correct", score.correct},
          {"accuracy", score.accuracy()},
          {"top5_accuracy", score.top5_accuracy()}};
}

// Rows are true classes and columns predicted ones, over the classes that are either.
Json confusion_matrix(const tasks::Evaluation& evaluation, const Model& model) {
  std::vector<std::string> names;
  std::map<int, std::size_t> place;
  for (const auto& [label, f1] : evaluation.f1_by_class()) {
    place[label] = names.size();
    names.push_back(model.classes()[label]);
  }
  std::vector counts(names.size(), std::vector<int>(names.size()));
  for (const auto& [cell, count] : evaluation.confusion) counts[place[cell.first]][place[cell.second]] = count;
  return {{"classes", names}, {"counts", counts}};
}

Json to_json(const tasks::Evaluation& evaluation, const Model& model, const tasks::DataChoice& data) {
  Json json{{"accuracy", evaluation.overall.accuracy()},
            {"top5_accuracy", evaluation.overall.top5_accuracy()},
            {"macro_f1", evaluation.macro_f1()},
            {"loss", evaluation.overall.loss()},
            {"samples", evaluation.overall.samples},
            {"unknown_class_samples", evaluation.unknown_class_samples},
            {"missing_samples", evaluation.missing_samples},
            {"trained_on_samples", evaluation.trained_on_samples},
            {"device", model.parameters().device().name()}};
  for (const char* list : {"sources", "classes", "signers", "mistakes"}) json[list] = Json::array();
  for (const auto& [source, score] : evaluation.by_source) {
    const io::Part part = evaluation.parts.at(source);
    json["sources"].push_back(row(data.sources.at(source), score));
    json["sources"].back()["part"] = part == io::Part::kUnassigned ? "all" : io::name_of(part);
  }
  const std::map<int, double> f1 = evaluation.f1_by_class();
  for (const auto& [label, score] : evaluation.by_class) {
    json["classes"].push_back(row(model.classes()[label], score));
    json["classes"].back()["f1"] = f1.at(label);
  }
  for (const auto& [signer, score] : evaluation.by_signer) json["signers"].push_back(row(signer, score));

  std::vector<std::pair<std::pair<int, int>, int>> mistakes(evaluation.confusion.begin(), evaluation.confusion.end());
  std::erase_if(mistakes, [](const auto& cell) { return cell.first.first == cell.first.second; });
  std::ranges::stable_sort(mistakes, std::greater(), [](const auto& mistake) { return mistake.second; });
  for (const auto& [labels, count] : mistakes) {
    json["mistakes"].push_back(
        {{"label", model.classes()[labels.first]}, {"taken_for", model.classes()[labels.second]}, {"samples", count}});
  }
  json["confusion"] = confusion_matrix(evaluation, model);
  return json;
}

void print_table(const char* heading, const Json& rows) {
  if (rows.empty()) return;
  const bool has_f1 = rows[0].contains("f1");
  fmt::print("\n{:>8} {:>8} {:>8} {:>8}  {}\n", "accuracy", "top 5", has_f1 ? "F1" : "", "samples", heading);
  for (const Json& entry : rows) {
    const std::string part = entry.contains("part") ? " (" + entry["part"].get<std::string>() + ")" : "";
    fmt::print("{:8.4f} {:8.4f} {:>8} {:8}  {}{}\n", entry["accuracy"].get<double>(),
               entry["top5_accuracy"].get<double>(), has_f1 ? fmt::format("{:.4f}", entry["f1"].get<double>()) : "",
               entry["samples"].get<int>(), entry["name"].get<std::string>(), part);
  }
}

void print_report(const Json& json, const char* noun) {
  constexpr std::size_t kMistakesShown = 5;
  const int scored = json["samples"];
  fmt::print("Accuracy {:.4f} on {} {}s, top 5 {:.4f}, macro F1 {:.4f}, loss {:.4f}\n", json["accuracy"].get<double>(),
             scored, noun, json["top5_accuracy"].get<double>(), json["macro_f1"].get<double>(),
             json["loss"].get<double>());
  if (const int missing = json["missing_samples"]; missing > 0) {
    fmt::print("That is {:.1f}% of the {} that are listed. The others are absent, or cannot be read.\n",
               100.0 * scored / (scored + missing), scored + missing);
  }
  if (const int learned = json["trained_on_samples"]; learned > 0) {
    fmt::print("The model was trained on {} of these. For those that it was not, give its run's split.csv as DATA.\n",
               learned);
  }
  print_table("data", json["sources"]);
  print_table("class", json["classes"]);
  print_table("signer", json["signers"]);
  if (!json["mistakes"].empty()) fmt::print("\nMost common mistakes\n");
  for (std::size_t i = 0; i < std::min(json["mistakes"].size(), kMistakesShown); ++i) {
    const Json& mistake = json["mistakes"][i];
    fmt::print("{:8}  {} taken for {}\n", mistake["samples"].get<int>(), mistake["label"].get<std::string>(),
               mistake["taken_for"].get<std::string>());
  }
}

// Keeps what it shows, for the report.
struct NotingConsole final : Console {
  using Console::Console;

  void note(const std::string& text) override {
    if (std::ranges::contains(notes, text)) return;  // for FP8, the data is read more than once
    notes.push_back(text);
    Console::note(text);
  }

  std::vector<std::string> notes;
};

// `trained_on` counts the samples that the model had learned from.
void write_page(const EvalFlags& flags, std::span<const std::filesystem::path> files, const Model& model,
                const tasks::Findings& findings, std::vector<std::string> notes, const std::string& fp8_effect,
                int trained_on) {
  if (!fp8_effect.empty()) notes.push_back(fp8_effect);
  if (trained_on > 0) {
    notes.push_back(fmt::format("The model was trained on {} of these, so the scores flatter it", trained_on));
  }
  std::vector<std::string> facts{std::string(model.architecture().name)};
  for (const std::filesystem::path& stream : files.subspan(1)) facts.push_back("together with " + stream.string());
  for (const std::filesystem::path& source : flags.data.sources) facts.push_back("scored on " + source.string());
  tasks::write_report(flags.report, {flags.model_file, facts, std::move(notes), command_line(), flags.pictures},
                      findings);
  fmt::print(stderr, "Report: {}\n", flags.report);
}

// Copies of the models, which share their weights. A file's own ranges are used, unless new ones are to be saved.
std::vector<Model> copies_in_fp8(std::vector<Model> models, const Paths& files, const EvalFlags& flags,
                                 Console& console) {
  for (std::size_t i = 0; i < models.size(); ++i) {
    Ranges ranges = flags.out.empty() ? weights::read_ranges(files[i]) : Ranges();
    if (ranges.empty()) ranges = tasks::calibrate_for_fp8(models[i], flags.data, console);
    tasks::switch_to_fp8(models[i], ranges, console);
    if (flags.out.empty()) continue;
    weights::write_ranges(files[i], ranges, flags.out);
    console.note("Calibrated model: " + flags.out);
  }
  return models;
}

// Adds it to the results, and returns it in words.
std::string tell_effect(const tasks::Fp8Effect& effect, const Model& model, Json& json) {
  const Device& device = model.parameters().device();
  const std::string usual = to_string(device.precision());
  json["fp8"] = {{"simulated", !multiplies_fp8(device)},
                 {"usual_precision", usual},
                 {std::string("usual_") + name_of(effect.measure), effect.usual_score},
                 {"changed_samples", effect.changed}};
  return fmt::format("{} {:.4f} in {}FP8, and {:.4f} in {}. The answer changed for {} of {} {}s ({:.1f}%)",
                     effect.measure == tasks::Measure::kAp50 ? "AP" : "Accuracy", effect.fp8_score,
                     multiplies_fp8(device) ? "" : "simulated ", effect.usual_score, usual, effect.changed,
                     effect.samples, model.input().noun(), 100.0 * effect.changed / effect.samples);
}

void run(EvalFlags& flags) {
  const Paths files = take_streams(flags.model_file, flags.data.sources);
  const bool fp8 = flags.compute.precision == "fp8";
  if (!flags.out.empty() && (!fp8 || files.size() > 1)) {
    throw std::invalid_argument("--out saves the calibration of one model, with --precision fp8");
  }
  // A model's own file only gains the calibration, and keeps its weights.
  if (!flags.out.empty() && io::real_path(flags.out) != io::real_path(flags.model_file)) {
    if (const std::string why = why_not_writable(flags.out); !why.empty()) throw std::invalid_argument(why);
  }
  std::vector<Model> usual = load_streams(files, flags.compute.open());
  const Model& model = usual.front();
  if (model.architecture().is_detector() && usual.size() > 1) throw std::invalid_argument("a detector is scored alone");
  NotingConsole console(model.input().clip ? "clips" : "photos");
  const auto part = flags.part.empty() ? std::nullopt : std::optional(io::part_named(flags.part));
  tasks::EarlierRun earlier;
  for (const std::filesystem::path& file : files) earlier.add(file);
  std::vector<Model> models = fp8 ? copies_in_fp8(usual, files, flags, console) : usual;

  Json json;
  std::string effect;
  if (model.architecture().is_detector()) {
    const auto score = [&](Model& one) { return tasks::evaluate_detector(one, flags.data, part, console, earlier); };
    const tasks::DetectorEvaluation found = score(models.front());
    json = cli::to_json(found, model, flags.data);
    if (fp8) effect = tell_effect(effect_of_fp8(score(usual.front()), found), model, json);
    if (!flags.report.empty())
      write_page(flags, files, model, findings_of(found, model), console.notes, effect, found.trained_on_photos);
    if (!flags.compute.json) print_evaluation(found, model, flags.data);
  } else {
    const auto score = [&](std::span<Model> all) { return tasks::evaluate(all, flags.data, part, console, earlier); };
    const tasks::Evaluation found = score(models);
    json = to_json(found, model, flags.data);
    if (fp8) effect = tell_effect(effect_of_fp8(score(usual), found), model, json);
    if (!flags.report.empty())
      write_page(flags, files, model, findings_of(found, model, flags.data), console.notes, effect,
                 found.trained_on_samples);
    if (!flags.compute.json) print_report(json, model.input().noun());
  }
  if (flags.compute.json) return print_json(json);
  if (fp8) fmt::print("\n{}\n", effect);
}

}  // namespace

void add_eval(CLI::App& program) {
  const auto flags = std::make_shared<EvalFlags>();
  CLI::App& verb =
      *program.add_subcommand("eval", "Score a model on labelled photos or clips, for each class and signer");
  verb.add_option("MODEL_FILE", flags->model_file, "A .safetensors file that train wrote; for two streams, two")
      ->required();
  add_data_flags(verb, flags->data);
  verb.add_option("--part", flags->part, "By default each set's test part, or else its val part, or else all")
      ->check(CLI::IsMember({"train", "val", "test", "all"}));
  add_page_flag(verb, "--report", flags->report, "Also write the results as a page");
  add_pictures_flag(verb, flags->pictures);
  verb.add_option("--out", flags->out,
                  "With --precision fp8, calibrate anew and write the calibrated model to this file")
      ->check([](const std::string& path) { return path.ends_with(".safetensors") ? "" : "must end in .safetensors"; });
  flags->compute.add_to(verb);
  verb.callback([flags] { run(*flags); });
}

}  // namespace signet::cli
