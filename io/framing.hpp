// How a whole photo is fitted into a detector's input, and where in that it then lies.
#pragma once

#include "io/video.hpp"

namespace signet::io {

struct Area {
  int left = 0, top = 0;
  FrameSize size;
};

struct Framing {
  FrameSize size;
  bool letterbox = false;  // keep the photo's shape between grey bars, instead of stretching it

  Area area_of(FrameSize photo) const;
  // `out` is [height, width, 3].
  void fill(const Photo& photo, std::span<std::uint8_t> out) const;
};

// As load_photos(). Each of `sizes` is set to that of its photo.
std::vector<Problem> load_framed(std::span<const std::filesystem::path> paths, const Framing& framing,
                                 std::span<std::uint8_t> out, std::span<FrameSize> sizes);

// Of the upright photo, without decoding it where its header tells. Throws FileError.
FrameSize photo_size(const std::filesystem::path& path);

}  // namespace signet::io
