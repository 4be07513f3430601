#include "engine/host_data.hpp"

#include <fmt/core.h>

namespace signet {

std::vector<float> to_floats(const TensorType& type, const Bytes& bytes) {
  const kernels::View view = type.view(const_cast<std::byte*>(bytes.data()));
  std::vector<float> floats(count_of(type.shape));
  for (Index i = 0; i < std::ssize(floats); ++i) floats[i] = view.load(view.offset(i));
  return floats;
}

void HostData::check_fills(const TensorType& type, const char* what) const {
  if (element == type.element && bytes.size() == type.bytes()) return;
  throw ShapeError(fmt::format("{} of shape {} needs {} {} values, but was given {} {} values", what,
                               to_string(type.shape), count_of(type.shape), to_string(type.element),
                               bytes.size() / kernels::bytes_of(element), to_string(element)));
}

}  // namespace signet
