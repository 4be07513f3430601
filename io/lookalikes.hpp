// Pictures that look the same although their bytes differ: saved again, resized, or taken a moment later.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "io/photo.hpp"

namespace signet::io {

// A picture as 16 x 16 greys, brought to one brightness and contrast.
using Sketch = std::array<std::uint8_t, 256>;

Sketch sketch_of(const Photo& photo);

// Two samples look alike if no cell of their sketches differs by more than 3/8 of a standard deviation. The largest
// difference decides, and not the mean, since two signs before one camera differ only where the hand is.
class Lookalikes {
 public:
  // Each sample has `frames` sketches in a row. They must outlive this.
  Lookalikes(std::span<const Sketch> sketches, int frames);

  // For each of `samples`, the most alike of `others` that is not itself, or -1. It takes about constant time for each,
  // however many look alike, and for that it may overlook a few.
  std::vector<int> find(std::span<const int> samples, std::span<const int> others) const;

 private:
  static constexpr int kOrders = 12;

  struct Place {
    std::uint32_t key;
    int sample, position;

    auto operator<=>(const Place&) const = default;
  };

  std::vector<Place> in_order(std::span<const int> samples, int order) const;
  int difference(int a, int b) const;

  std::span<const Sketch> sketches_;
  int frames_;
  std::vector<std::array<std::uint32_t, kOrders>> keys_;
};

}  // namespace signet::io
