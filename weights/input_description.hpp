// An input recipe as the JSON text of a model file. docs/model-file.md lists the fields.
#pragma once

#include <string>

#include "models/input_recipe.hpp"

namespace signet::weights {

std::string describe(const InputRecipe& input);
// Throws a std::exception with the cause.
InputRecipe read_input_recipe(const std::string& text);

}  // namespace signet::weights
