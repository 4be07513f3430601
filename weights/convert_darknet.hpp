#pragma once

#include "models/input_recipe.hpp"
#include "weights/convert.hpp"
#include "weights/tensor_file.hpp"

namespace signet::weights {

// For a job whose model is yolo-face or a .cfg. Returns the model's input recipe, and throws the cause alone.
InputRecipe convert_darknet(const TensorFile& file, const ConversionJob& job, Conversion& result);

}  // namespace signet::weights
