#include "io/photo.hpp"

#include <fmt/core.h>
#include <stb_image.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "io/encode.hpp"
#include "io/file.hpp"
#include "io/load_each.hpp"
#include "io/orientation.hpp"
#include "io/photo_ffmpeg.hpp"
#include "io/photo_header.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;

std::optional<Photo> decode_with_stb(std::string_view bytes) {
  Photo photo;
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels(
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(bytes.data()), static_cast<int>(bytes.size()),
                            &photo.width, &photo.height, nullptr, 3),
      stbi_image_free);
  if (!pixels) return std::nullopt;
  photo.rgb.assign(pixels.get(), pixels.get() + std::size_t{3} * photo.width * photo.height);
  return photo;
}

Photo upright(Photo stored, int exif) {
  if (exif == 1) return stored;
  const Orientation orientation{.mirror_x = exif == 2 || exif == 3 || exif == 7 || exif == 8,
                                .mirror_y = exif == 3 || exif == 4 || exif == 6 || exif == 7,
                                .swap_axes = exif >= 5};
  Photo photo{stored.width, stored.height, std::vector<std::uint8_t>(stored.rgb.size())};
  if (orientation.swap_axes) std::swap(photo.width, photo.height);
  copy_upright({stored.rgb.data(), stored.width, stored.height, 3 * stored.width}, orientation, photo.rgb.data());
  return photo;
}

Photo decode(std::string_view bytes) {
  const PhotoHeader header = read_photo_header(bytes);
  if (header.format == PhotoFormat::kUnknown) throw std::runtime_error(why_not_a_photo(bytes));
  if (header.height > 0 && header.width > kMaxPhotoPixels / header.height) {
    throw std::runtime_error(
        fmt::format("has {}x{} pixels, more than the limit of {}", header.width, header.height, kMaxPhotoPixels));
  }
  if (header.cut_off) throw std::runtime_error("is cut off: the file ends before the photo does");
  if (header.unnamed_colours) throw std::runtime_error("has four channels of no stated kind: save it as RGB");

  std::optional<Photo> photo = header.suits_stb ? decode_with_stb(bytes) : std::nullopt;
  if (!photo) photo = decode_with_ffmpeg(bytes, header.format);
  return upright(std::move(*photo), header.orientation);
}

}  // namespace

Photo read_photo(const fs::path& path) {
  const std::string bytes = read_file(path, kMaxPhotoFileBytes);
  return naming_the_file(path, [&] { return decode(bytes); });
}

void write_png(const fs::path& path, const Photo& photo) {
  write_file(path, naming_the_file(path, [&] { return encode_png(photo); }));
}

std::vector<Problem> load_photos(std::span<const fs::path> paths, int width, int height, std::span<std::uint8_t> out,
                                 int short_side) {
  const std::size_t photo_bytes = out.empty() ? 0 : std::size_t{3} * width * height;
  if (out.size() != paths.size() * photo_bytes) throw std::invalid_argument("load_photos: `out` has the wrong size");

  return load_each(paths.size(), out, [&](std::size_t index, std::span<std::uint8_t> place) {
    const Photo photo = read_photo(paths[index]);
    if (!place.empty()) resize(photo, width, height, place, short_side);
  });
}

}  // namespace signet::io
