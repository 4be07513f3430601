#include "io/orientation.hpp"

#include <cstring>
#include <utility>

namespace signet::io {

void copy_upright(const StoredPixels& stored, Orientation orientation, std::uint8_t* out) {
  const std::uint8_t* corner = stored.rgb;
  std::ptrdiff_t right = 3, down = stored.pitch;
  int width = stored.width, height = stored.height;
  if (orientation.mirror_x) corner += (width - 1) * std::exchange(right, -right);
  if (orientation.mirror_y) corner += (height - 1) * std::exchange(down, -down);
  if (orientation.swap_axes) {
    std::swap(right, down);
    std::swap(width, height);
  }

  const std::size_t row_bytes = std::size_t{3} * width;
  for (int y = 0; y < height; ++y, out += row_bytes) {
    const std::uint8_t* row = corner + y * down;
    if (right == 3) {
      std::memcpy(out, row, row_bytes);
    } else {
      for (int x = 0; x < width; ++x) std::memcpy(out + 3 * x, row + x * right, 3);
    }
  }
}

}  // namespace signet::io
