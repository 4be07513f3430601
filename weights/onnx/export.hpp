// Export to ONNX. docs/export.md describes the files.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "models/model.hpp"

namespace signet::weights {

// The file takes float32 RGB from 0 to 255, as [batch, 3, height, width], and gives the logits, the probabilities and
// the features. The model's channel order and scaling are part of the graph.
void export_onnx(const std::filesystem::path& path, const Model& model);

// An input or output of the file.
struct Port {
  std::string name;
  Tensor tensor;
};

struct Network {
  std::vector<Port> inputs, outputs;
  std::map<std::string, Variable> parameters;  // only to name weights and layers
};

// Builds the same network for any size of batch.
using NetworkBuilder = std::function<Network(int batch)>;

// Any tensors, with the shapes that they have. The sizes that follow `batch` are left open in the file.
void export_onnx(const std::filesystem::path& path, const NetworkBuilder& build,
                 const std::map<std::string, std::string>& metadata = {});

}  // namespace signet::weights
