#pragma once

#include "weights/onnx/export.hpp"
#include "weights/onnx/file.hpp"

namespace signet::weights::onnx {

// Throws if an operation has no translation, or if the result would not be right for every size of batch.
Graph translate(const NetworkBuilder& build);

}  // namespace signet::weights::onnx
