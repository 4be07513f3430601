#include "io/framing.hpp"

#include <algorithm>
#include <stdexcept>

#include "io/file.hpp"
#include "io/load_each.hpp"
#include "io/photo_header.hpp"

namespace signet::io {

// As in Darknet, the side that does not fill the frame is rounded down.
Area Framing::area_of(FrameSize photo) const {
  if (!letterbox || photo.pixels() == 0) return {0, 0, size};
  const auto fitted = [](std::int64_t side, int other, int other_room, int room) {
    return static_cast<int>(std::clamp<std::int64_t>(side * other_room / other, 1, room));
  };
  const FrameSize inner{fitted(photo.width, photo.height, size.height, size.width),
                        fitted(photo.height, photo.width, size.width, size.height)};
  return {(size.width - inner.width) / 2, (size.height - inner.height) / 2, inner};
}

void Framing::fill(const Photo& photo, std::span<std::uint8_t> out) const {
  const auto [left, top, inner] = area_of({photo.width, photo.height});
  if (inner == size) return resize(photo, size.width, size.height, out);
  if (out.size() != 3 * size.pixels()) throw std::invalid_argument("a frame's size does not match its buffer");
  std::vector<std::uint8_t> resized(3 * inner.pixels());
  resize(photo, inner.width, inner.height, resized);
  std::ranges::fill(out, 128);
  const std::size_t row_bytes = 3 * static_cast<std::size_t>(inner.width);
  for (std::size_t row = 0; row < static_cast<std::size_t>(inner.height); ++row) {
    std::copy_n(&resized[row * row_bytes], row_bytes, &out[3 * ((top + row) * size.width + left)]);
  }
}

std::vector<Problem> load_framed(std::span<const std::filesystem::path> paths, const Framing& framing,
                                 std::span<std::uint8_t> out, std::span<FrameSize> sizes) {
  return load_each(paths.size(), out, [&](std::size_t index, std::span<std::uint8_t> place) {
    const Photo photo = read_photo(paths[index]);
    sizes[index] = {photo.width, photo.height};
    framing.fill(photo, place);
  });
}

FrameSize photo_size(const std::filesystem::path& path) {
  const PhotoHeader header = read_photo_header(read_file(path, kMaxPhotoFileBytes));
  if (header.width < 1 || header.height < 1 || header.width > kMaxPhotoPixels / header.height) {
    const Photo photo = read_photo(path);
    return {photo.width, photo.height};
  }
  const FrameSize stored{static_cast<int>(header.width), static_cast<int>(header.height)};
  return header.orientation >= 5 ? FrameSize{stored.height, stored.width} : stored;
}

}  // namespace signet::io
