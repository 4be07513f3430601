// The one form in memory that every reader of other tools' weights gives.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "weights/safetensors.hpp"

namespace signet::weights {

enum class Origin : std::uint8_t { kSafetensors, kTorch, kKeras, kDarknet };

// Keras knows a tensor not by its name, but by its place in its layer.
struct KerasLayer {
  std::string name;                  // empty in the files of Keras versions that did not save it
  std::string group;                 // Keras 3's own name for it, from its class and its order, such as "conv2d_1"
  std::vector<std::size_t> tensors;  // positions in TensorFile::tensors
  std::string inner_name;            // of its only layer with weights, if it is in truth a nested model
};

struct TensorFile {
  Origin origin = Origin::kSafetensors;
  std::vector<NamedTensor> tensors;  // in the file's layout
  std::vector<std::string> skipped;  // what is no part of the model, such as an optimizer's state

  std::vector<KerasLayer> keras_layers;
  std::string keras_config;  // the architecture in JSON, if the file has it
  std::string keras_backend;

  // Holds the bytes for as long as any copy of this lives.
  std::span<const std::byte> keep(std::string bytes);
  std::vector<std::shared_ptr<const void>> owners;
};

// Reads safetensors, PyTorch, Keras or Darknet weights, whichever the content is. Throws io::FileError.
TensorFile read_tensors(const std::filesystem::path& path);

// Throws unless the tensor is of a floating-point type of 16 bits or more.
std::vector<float> floats_of(const NamedTensor& tensor);

// "F32 [3, 3, 1, 64]"
std::string describe_type(const NamedTensor& tensor);

}  // namespace signet::weights
