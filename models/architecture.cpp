#include "models/architecture.hpp"

#include <fmt/format.h>

#include <array>
#include <stdexcept>
#include <vector>

namespace signet {

std::span<const Architecture> architectures() {
  static const std::array all{asl_cnn()};
  return all;
}

const Architecture& architecture_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Architecture& architecture : architectures()) {
    if (architecture.name == name) return architecture;
    names.push_back(architecture.name);
  }
  throw std::invalid_argument(fmt::format("unknown model '{}'; the models are: {}", name, fmt::join(names, ", ")));
}

}  // namespace signet
