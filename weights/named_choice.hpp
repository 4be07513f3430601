#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <stdexcept>
#include <string>

namespace signet::weights {

// The value whose name, in a list of all of an enum's names, is `name`.
template <class Enum>
Enum named(std::span<const char* const> names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw std::runtime_error(fmt::format("\"{}\" is none of {}", name, fmt::join(names, ", ")));
  return static_cast<Enum>(found - names.begin());
}

}  // namespace signet::weights
