#pragma once

#include <map>
#include <string>
#include <vector>

#include "models/model.hpp"

namespace signet {

// The detector of a FaceRecipe, as plain data that belongs to no device.
struct FaceDetector {
  Architecture architecture;
  std::vector<std::string> classes;
  int face_label = 0;  // the class whose boxes are faces
  std::map<std::string, std::vector<float>> weights;
  std::string content;  // a hash of all of that

  // Without its weights, and so without taking memory.
  Model outline(const Device& device) const { return {architecture, classes, architecture.input, device}; }

  Model on(const Device& device) const {
    Model model = outline(device);
    for (const auto& [name, parameter] : model.parameters().named()) parameter.assign(weights.at(name));
    return model;
  }
};

}  // namespace signet
