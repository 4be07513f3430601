// What predict and eval do when the model is a detector.
#pragma once

#include <filesystem>
#include <span>

#include "models/model.hpp"

namespace signet::cli {

// Returns false if a file could not be read.
bool print_boxes(Model& model, std::span<const std::filesystem::path> files, const Suppression& rule, bool json);

}  // namespace signet::cli
