#pragma once

#include <filesystem>
#include <vector>

#include "weights/model_file.hpp"

namespace signet::cli {

// Loads `first`, and the model files that follow it, which it takes off the front of `arguments`.
inline std::vector<Model> load_streams(const std::filesystem::path& first,
                                       std::vector<std::filesystem::path>& arguments, const Device& device) {
  std::vector<Model> models;
  models.push_back(weights::load_model(first, device));
  while (arguments.size() > 1 && arguments.front().extension() == ".safetensors") {
    models.push_back(weights::load_model(arguments.front(), device));
    arguments.erase(arguments.begin());
  }
  return models;
}

}  // namespace signet::cli
