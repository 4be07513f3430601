// Nodes remember which layer of a network they are part of, so that what a Program does can be told by layer.
#pragma once

#include <string>

#include "engine/tensor.hpp"

namespace signet {

// Gives `layer` the operations that lead to `y` and have no layer yet. But elementwise work on just one earlier
// layer's result, such as its activation, goes to that layer.
void assign_to_layer(const std::string& layer, const Tensor& y);

}  // namespace signet
