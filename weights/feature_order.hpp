// PyTorch flattens a picture channel by channel and Signet pixel by pixel, so what follows has its inputs in another
// order.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "models/model.hpp"

namespace signet::weights {

// For each place along a last axis of ours, the place that it has in PyTorch.
using FeatureOrder = std::vector<int>;

// By name, for the parameters that work on flattened pictures. Throws if the graph does not show their order.
std::map<std::string, FeatureOrder> torch_feature_orders(const Model& model);

}  // namespace signet::weights
