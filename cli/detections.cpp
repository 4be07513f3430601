#include "cli/detections.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/verbs.hpp"

namespace signet::cli {
namespace {

void print_found(const std::string& input, const tasks::FileDetection& result, const Model& model, bool json) {
  if (!result.problem.empty()) {
    fmt::print(stderr, "signet: {}\n", result.problem);
    if (json) print_json({{"input", input}, {"error", result.problem}});
    return;
  }
  Json boxes = Json::array();
  for (const auto& [left, top, width, height, score, label] : result.boxes) {
    const std::string& name = model.classes()[label];
    if (!json)
      fmt::print("{}\t{}\t{:.3f}\t{:.1f} {:.1f} {:.1f} {:.1f}\n", input, name, score, left, top, width, height);
    boxes.push_back(
        {{"label", name}, {"confidence", score}, {"left", left}, {"top", top}, {"width", width}, {"height", height}});
  }
  if (json) {
    print_json({{"input", input}, {"width", result.size.width}, {"height", result.size.height}, {"boxes", boxes}});
  } else if (boxes.empty()) {
    fmt::print("{}\n", input);
  }
}

// The first point at or past each of so many even steps of recall.
std::vector<tasks::CurvePoint> thinned(const std::vector<tasks::CurvePoint>& curve, int steps) {
  const auto step_of = [&](const tasks::CurvePoint& point) { return static_cast<int>(point.recall * steps + 1e-9); };
  std::vector<tasks::CurvePoint> kept;
  for (const tasks::CurvePoint& point : curve) {
    if (step_of(point) > (kept.empty() ? 0 : step_of(kept.back())) || &point == &curve.back()) kept.push_back(point);
  }
  return kept;
}

const char* part_name(io::Part part) { return part == io::Part::kUnassigned ? "all" : io::name_of(part).data(); }

// "val", or "test, all" if the sets differ.
std::string parts_scored(const tasks::DetectorEvaluation& evaluation) {
  std::vector<std::string_view> names;
  for (const auto& [source, photos] : evaluation.photos_by_source) {
    const std::string_view name = part_name(evaluation.parts.at(source));
    if (!std::ranges::contains(names, name)) names.push_back(name);
  }
  return fmt::to_string(fmt::join(names, ", "));
}

}  // namespace

Json to_json(const tasks::DetectorEvaluation& evaluation, const Model& model, const tasks::DataChoice& data) {
  Json json{{"ap50", evaluation.overall.ap50()},
            {"photos", evaluation.overall.photos()},
            {"part", parts_scored(evaluation)},
            {"missing_photos", evaluation.missing_photos},
            {"trained_on_photos", evaluation.trained_on_photos},
            {"device", model.parameters().device().name()},
            {"classes", Json::array()},
            {"signers", Json::array()}};
  for (const auto& [source, photos] : evaluation.photos_by_source) {
    json["sources"].push_back({{"name", data.sources.at(source).native()},
                               {"photos", photos},
                               {"part", part_name(evaluation.parts.at(source))}});
  }
  for (const auto& [label, score] : evaluation.overall.by_class()) {
    Json curve = Json::array();
    for (const auto& [confidence, recall, precision] : thinned(score.curve, 100)) {
      curve.push_back({{"confidence", confidence}, {"recall", recall}, {"precision", precision}});
    }
    json["classes"].push_back({{"name", model.classes()[label]},
                               {"objects", score.objects},
                               {"ap50", score.average_precision},
                               {"curve", curve}});
  }
  for (const auto& [signer, score] : evaluation.by_signer) {
    const Json ap50 = score.by_class().empty() ? Json() : Json(score.ap50());
    json["signers"].push_back({{"name", signer}, {"photos", score.photos()}, {"ap50", ap50}});
  }
  return json;
}

bool print_boxes(Model& model, std::span<const std::filesystem::path> files, const Suppression& rule, bool json) {
  bool all_read = true;
  bool met_video = false;
  tasks::detect_files(model, files, rule, [&](const tasks::FileDetection& result) {
    print_found(files[result.file], result, model, json);
    all_read = all_read && result.problem.empty();
    met_video = met_video || result.problem.contains(": is a video");
  });
  if (met_video) fmt::print(stderr, "signet: to follow a face through a video, use `signet faces`\n");
  return all_read;
}

void print_evaluation(const tasks::DetectorEvaluation& evaluation, const Model& model, const tasks::DataChoice& data) {
  fmt::print("AP {:.4f} at an IoU of 0.5, on {} photos ({})\n", evaluation.overall.ap50(), evaluation.overall.photos(),
             parts_scored(evaluation));
  if (evaluation.missing_photos > 0) {
    fmt::print("That leaves out {} that cannot be read.\n", evaluation.missing_photos);
  }
  if (evaluation.trained_on_photos > 0) {
    fmt::print("The model was trained on {} of these. For those that it was not, give its run's split.csv as DATA.\n",
               evaluation.trained_on_photos);
  }
  if (evaluation.parts.size() > 1) {
    fmt::print("\n  photos  data\n");
    for (const auto& [source, photos] : evaluation.photos_by_source) {
      fmt::print("{:8}  {} ({})\n", photos, data.sources.at(source).native(), part_name(evaluation.parts.at(source)));
    }
  }
  const std::map<int, tasks::ClassScore> classes = evaluation.overall.by_class();
  fmt::print("\n      AP  objects  class\n");
  for (const auto& [label, score] : classes) {
    fmt::print("{:8.4f} {:8}  {}\n", score.average_precision, score.objects, model.classes()[label]);
  }
  if (!evaluation.by_signer.empty()) fmt::print("\n      AP   photos  signer\n");
  for (const auto& [name, score] : evaluation.by_signer) {
    const std::string ap50 = score.by_class().empty() ? "-" : fmt::format("{:.4f}", score.ap50());
    fmt::print("{:>8} {:8}  {}\n", ap50, score.photos(), name);
  }
  if (classes.size() > 1) return;
  fmt::print("\n  recall  precision  from a confidence of\n");
  for (const auto& [confidence, recall, precision] : thinned(classes.begin()->second.curve, 10)) {
    fmt::print("{:8.3f} {:10.3f}  {:.3f}\n", recall, precision, confidence);
  }
}

}  // namespace signet::cli
