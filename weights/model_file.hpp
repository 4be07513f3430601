// A model file is one safetensors file, whose metadata says what to do with the tensors. docs/model-file.md is its
// specification.
#pragma once

#include <cstring>
#include <filesystem>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "weights/model_description.hpp"

namespace signet::weights {

// The elements of a model's tensors, by name.
using WeightValues = std::map<std::string, std::vector<float>>;

class NotFinite : public std::runtime_error {
 public:
  explicit NotFinite(const std::string& culprit) : std::runtime_error(culprit + kCause) {}

  std::string culprit() const { return {what(), std::strlen(what()) - std::strlen(kCause)}; }

 private:
  static constexpr const char* kCause = " holds values that are not finite";
};

void require_finite(const std::string& name, std::span<const float> values);

// A model as it was at one moment, copied off its device.
class ModelSnapshot {
 public:
  // Throws NotFinite if a weight is not a finite number, so that no such model is ever saved.
  explicit ModelSnapshot(const Model& model);
  // With these weights in place of the model's own.
  ModelSnapshot(const Model& model, WeightValues values);

  void write(const std::filesystem::path& path) const;

 private:
  struct Weight {
    Shape shape;
    std::vector<float> values;
  };

  Metadata metadata_;
  std::map<std::string, Weight> weights_;
  std::optional<FaceRecipe> faces_;
};

// Everything here throws io::FileError.
class ModelFile {
 public:
  // Checks that the file holds exactly the weights that its architecture needs.
  explicit ModelFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  // With the file's settings and input recipe.
  const Architecture& architecture() const { return description_.architecture; }
  // None if the file has no head.
  const std::vector<std::string>& classes() const { return description_.classes; }

  // The whole model, which must have a head.
  Model load(const Device& device) const;
  // What training starts with when it asks for `wanted` with these weights: the file's own architecture or, if the
  // file holds the network that `wanted` applies to each frame, `wanted` with the file's settings, size and colours.
  Architecture architecture_for(const Architecture& wanted) const;
  // For transfer learning: gives `model`, which is of such an architecture but may have other classes and another
  // input size, every weight of the file but the head's. Returns the layers of `model` that are left new, in order.
  std::vector<std::string> load_body(Model& model) const;

 private:
  void check_tensors() const;
  void assign(const std::string& name, const Variable& parameter) const;

  std::filesystem::path path_;
  SafetensorsFile file_;
  ModelDescription description_;
};

inline Model load_model(const std::filesystem::path& path, const Device& device) {
  return ModelFile(path).load(device);
}

}  // namespace signet::weights
