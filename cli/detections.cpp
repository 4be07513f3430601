#include "cli/detections.hpp"

#include <fmt/core.h>

#include "cli/verbs.hpp"
#include "tasks/detect.hpp"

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

}  // namespace

bool print_boxes(Model& model, std::span<const std::filesystem::path> files, const Suppression& rule, bool json) {
  bool all_read = true;
  tasks::detect_files(model, files, rule, [&](const tasks::FileDetection& result) {
    print_found(files[result.file], result, model, json);
    all_read = all_read && result.problem.empty();
  });
  return all_read;
}

}  // namespace signet::cli
