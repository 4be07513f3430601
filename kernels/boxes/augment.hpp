// What keeps a photo and its true boxes in step under a Warp.
#pragma once

#include <cmath>
#include <string_view>

#include "kernels/boxes/geometry.hpp"
#include "kernels/photos.hpp"

namespace signet::kernels {

struct MoveItems : MoveBoxes {
  // A box of which less is left in the picture need no longer be found.
  static constexpr float kLeastVisible = 0.5F;

  std::string_view name() const { return "move_boxes"; }
  Index items() const { return Index{batch} * capacity; }

  // A warp leads from the output to the photo, so a box goes by its inverse. What turns is the ellipse in the box:
  // the hull of its corners would grow around a face.
  SIGNET_HD void operator()(Index item) const {
    const Warp& warp = warps[item / capacity];
    const ScoredBox box = boxes[item];
    const float aspect = static_cast<float>(height) / static_cast<float>(width);
    const float determinant = warp.x_by_x * warp.y_by_y - warp.x_by_y * warp.y_by_x;
    const auto moved_along = [&](float by_x, float by_y) {
      const float centre = by_x * (box.x - 0.5F - warp.x_shift) + by_y * (box.y - 0.5F - warp.y_shift);
      return Interval::around(0.5F + centre / determinant,
                              hypotf(by_x * box.width, by_y * box.height) / fabsf(determinant));
    };
    const Interval x = moved_along(warp.y_by_y, -warp.x_by_y * aspect);
    const Interval y = moved_along(-warp.y_by_x / aspect, warp.x_by_x);
    const Interval seen_x = x.common({0, 1});
    const Interval seen_y = y.common({0, 1});
    const bool visible = seen_x.size() * seen_y.size() > kLeastVisible * x.size() * y.size();
    moved[item] = {seen_x.centre(), seen_y.centre(), seen_x.size(), seen_y.size(), visible ? box.score : 0, box.label};
  }
};

struct BlankItems : BlankBeyond {
  std::string_view name() const { return "blank_beyond"; }
  Index items() const { return Index{batch} * height * width; }

  SIGNET_HD void operator()(Index pixel) const {
    const Index line = pixel / width;
    const Warp& warp = warps[line / height];
    const float dx = static_cast<float>(pixel - line * width) - static_cast<float>(width - 1) / 2;
    const float dy = static_cast<float>(line % height) - static_cast<float>(height - 1) / 2;
    const float from_x = (warp.x_by_x * dx + warp.x_by_y * dy) / static_cast<float>(width) + warp.x_shift;
    const float from_y = (warp.y_by_x * dx + warp.y_by_y * dy) / static_cast<float>(height) + warp.y_shift;
    const bool within = fabsf(from_x) <= 0.5F && fabsf(from_y) <= 0.5F;
    for (int c = 0; c < 3; ++c) {
      if (c < y.channels) y.store(y.offset(pixel, c), within ? x.load(x.offset(pixel, c)) : colour[c]);
    }
  }
};

}  // namespace signet::kernels
