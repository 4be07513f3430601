// Darknet's .weights: a version, the number of images seen in training, and then bare float32. Names and shapes are
// only in the network's .cfg, so the file alone is one flat tensor.

#include "weights/readers/cursor.hpp"
#include "weights/readers/readers.hpp"

namespace signet::weights {

TensorFile read_darknet(std::string bytes) {
  TensorFile file{.origin = Origin::kDarknet};
  const std::span<const std::byte> all = file.keep(std::move(bytes));
  Cursor cursor(all);
  const auto major = cursor.take<std::int32_t>();
  const auto minor = cursor.take<std::int32_t>();
  cursor.take<std::int32_t>();                   // the revision
  cursor.take(major * 10 + minor >= 2 ? 8 : 4);  // images seen, which version 0.2 widened
  const auto count = static_cast<std::int64_t>(cursor.left() / sizeof(float));
  if (count == 0 || cursor.left() % sizeof(float) != 0) {
    throw std::runtime_error(fmt::format("is cut off at offset {}", all.size()));
  }
  file.tensors.push_back({"weights", "F32", {count}, all.subspan(cursor.offset())});
  return file;
}

}  // namespace signet::weights
