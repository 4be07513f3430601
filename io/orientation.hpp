// How photos and video frames that were stored turned or mirrored are set upright.
#pragma once

#include <cstddef>
#include <cstdint>

namespace signet::io {

// The eight orientations are the eight ways to mirror the stored axes and then swap them.
struct Orientation {
  bool mirror_x = false;
  bool mirror_y = false;
  bool swap_axes = false;
};

// RGB pixels whose rows are `pitch` bytes apart.
struct StoredPixels {
  const std::uint8_t* rgb;
  int width;
  int height;
  std::ptrdiff_t pitch;
};

// `out` has no gaps between its rows.
void copy_upright(const StoredPixels& stored, Orientation orientation, std::uint8_t* out);

}  // namespace signet::io
