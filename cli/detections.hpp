// What predict and eval do when the model is a detector.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <span>

#include "tasks/evaluate_detector.hpp"

namespace signet::cli {

// Returns false if a file could not be read.
bool print_boxes(Model& model, std::span<const std::filesystem::path> files, const Suppression& rule, bool json);

nlohmann::ordered_json to_json(const tasks::DetectorEvaluation& evaluation, const Model& model,
                               const tasks::DataChoice& data);
void print_evaluation(const tasks::DetectorEvaluation& evaluation, const Model& model, const tasks::DataChoice& data);

}  // namespace signet::cli
