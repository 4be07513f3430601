// From another tool's tensors to a model's weights: first find each one, then put its axes in our order.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "weights/model_file.hpp"
#include "weights/tensor_file.hpp"

namespace signet::weights {

// By the name of our tensor. It lacks the layers that the file lacks.
using Sources = std::map<std::string, const NamedTensor*>;

// Gives their name for each of our layers.
using LayerNames = std::function<std::string(const std::string&)>;

Sources find_in_torch(const TensorFile& file, const Model& model, const LayerNames& their_layer = std::identity());
// `unsaved` are tensors of ours that their layers do without.
Sources find_in_keras(const TensorFile& file, const Model& model, const std::set<std::string>& unsaved = {},
                      const LayerNames& their_layer = std::identity());

// Throws, naming the tensor, if a shape is not what the model needs.
WeightValues rearranged(const TensorFile& file, const Sources& sources, const Model& model);

// The file's tensors that are not among the sources. Throws for any but counters and, if the model has no head, another
// top: VGG19 has every layer of VGG16 and three more.
std::vector<std::string> left_over(const TensorFile& file, const Sources& sources, const Model& model);

// Gives a model all of its weights from a PyTorch or timm file whose layers have the same names. If the file has fewer
// tensors or more, it throws and leaves the model as it was.
void load_torch_weights(const std::filesystem::path& path, Model& model);

// For a message about a layer that a file lacks.
std::runtime_error missing_layer(const TensorFile& file, const std::string& layer);

}  // namespace signet::weights
