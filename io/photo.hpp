// Photos: reading, resizing and writing. Every function may be called from several threads at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace signet::io {

inline constexpr std::int64_t kMaxPhotoPixels = 250'000'000;
inline constexpr std::size_t kMaxPhotoFileBytes = std::size_t{1} << 30;

struct Photo {
  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> rgb;  // [height, width, 3]
};

// Gives the photo upright and without its alpha channel. The content decides the format, never the name.
// Throws FileError for a file that is cut off, too large or no photo.
Photo read_photo(const std::filesystem::path& path);

void write_png(const std::filesystem::path& path, const Photo& photo);

// The one resize of training and prediction: a stretch with an antialiased bilinear filter, as Pillow's BILINEAR.
// It computes in integers, so every machine gives the same bytes. `out` is [height, width, 3].
// Given a `short_side`, it does not stretch: the photo's shorter side goes to that length, and `out` is its centre.
void resize(const Photo& photo, int width, int height, std::span<std::uint8_t> out, int short_side = 0);

struct Problem {
  std::size_t index = 0;
  std::string message;  // "path: cause"
};

// Reads and resizes photos on all cores into `out`, which is [paths, height, width, 3], or only checks that they
// can be read if `out` is empty. Returns those that cannot, in order, and leaves their places black.
std::vector<Problem> load_photos(std::span<const std::filesystem::path> paths, int width, int height,
                                 std::span<std::uint8_t> out, int short_side = 0);

}  // namespace signet::io
