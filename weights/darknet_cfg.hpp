// Darknet's .cfg files, which docs/detection.md describes.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "models/architecture.hpp"

namespace signet::weights {

inline constexpr std::size_t kMaxCfgBytes = std::size_t{1} << 20;
inline constexpr int kMaxCfgLayers = 2000;

// The architecture "darknet", with the text's layers and input. Throws std::runtime_error, which names the line.
// Whether the shapes of the layers fit together shows only when a Model is made of it.
Architecture parse_cfg(std::string_view text);

// Checks the shapes too. Throws io::FileError.
Architecture read_cfg(const std::filesystem::path& path);

// The sections after [net], as a model file holds them.
std::string write_cfg_layers(const Darknet& network);
Darknet parse_cfg_layers(std::string_view text);

// Whether what a user gave as MODEL is such a file, and not an architecture's name.
bool names_a_cfg(std::string_view model);
// For either kind of MODEL.
Architecture find_architecture(const std::string& model);

}  // namespace signet::weights
