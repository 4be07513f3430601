// What predict and eval do when the model is a detector.
#pragma once

#include <filesystem>
#include <span>

#include "tasks/evaluate_detector.hpp"

namespace signet::cli {

// Returns false if a file could not be read.
bool print_boxes(Model& model, std::span<const std::filesystem::path> files, const Suppression& rule, bool json);

void print_evaluation(const tasks::DetectorEvaluation& evaluation, const Model& model, bool json);

}  // namespace signet::cli
