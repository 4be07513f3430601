#include "kernels/map.hpp"

#include <algorithm>
#include <array>

namespace signet::kernels {

std::string_view name_of(Function function) {
  constexpr std::array kNames{"copy",    "exp",      "log",     "sqrt",     "tanh",
                              "sigmoid", "activate", "add",     "subtract", "multiply",
                              "divide",  "maximum",  "greater", "equal",    "activation_gradient"};
  static_assert(kNames.size() == static_cast<std::size_t>(Function::kActivationGradient) + 1);
  return kNames.at(static_cast<std::size_t>(function));
}

Map Map::simplified() const {
  constexpr std::array kOperands{&Map::out, &Map::a, &Map::b};
  Map joined = *this;
  joined.rank = 0;
  for (int axis = 0; axis < rank; ++axis) {
    if (extents[axis] == 1) continue;
    const int last = joined.rank - 1;
    const auto continues_last = [&](auto operand) {
      return (this->*operand).strides[axis] == (joined.*operand).strides[last] * joined.extents[last];
    };
    if (last >= 0 && std::ranges::all_of(kOperands, continues_last)) {
      joined.extents[last] *= extents[axis];
      continue;
    }
    joined.extents[joined.rank] = extents[axis];
    for (const auto operand : kOperands) (joined.*operand).strides[joined.rank] = (this->*operand).strides[axis];
    ++joined.rank;
  }
  if (joined.rank == 0) joined.extents[joined.rank++] = 1;
  return joined;
}

}  // namespace signet::kernels
