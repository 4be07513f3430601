// The metadata of a model file: all that it says of a model but the weights.
#pragma once

#include <string>
#include <vector>

#include "models/model.hpp"
#include "weights/safetensors.hpp"

namespace signet::weights {

// The entry of the metadata that only a model file has.
inline constexpr const char* kFormatKey = "signet_format";

struct ModelDescription {
  Architecture architecture;  // with the file's settings and input recipe
  std::vector<std::string> classes;
};

Metadata describe(const Model& model);
// Throws std::runtime_error or std::invalid_argument with the cause.
ModelDescription read_description(const Metadata& metadata);

}  // namespace signet::weights
