// A model file is one safetensors file, whose metadata says what to do with the tensors. docs/model-file.md is its
// specification.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "models/model.hpp"
#include "weights/safetensors.hpp"

namespace signet::weights {

// A model as it was at one moment, copied off its device.
class ModelSnapshot {
 public:
  // Throws if a weight is not a finite number, so that no such model is ever saved.
  explicit ModelSnapshot(const Model& model);

  void write(const std::filesystem::path& path) const;

 private:
  struct Weight {
    Shape shape;
    std::vector<float> values;
  };

  Metadata metadata_;
  std::map<std::string, Weight> weights_;
};

// Throws io::FileError unless the file holds exactly the weights that its architecture needs.
Model load_model(const std::filesystem::path& path, const Device& device);

}  // namespace signet::weights
