#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <stdexcept>

#include "io/photo.hpp"

namespace signet::io {
namespace {

constexpr int kWeightBits = 14;  // the weights of one output sum to exactly 2^14
constexpr int kBetweenBits = 8;  // the fraction that is kept between the two passes

// Along one axis, output i is the weighted sum of `taps` inputs from first[i] on.
struct Filter {
  int taps = 0;
  std::vector<int> first;
  std::vector<std::uint16_t> weights;  // [outputs, taps]
};

// A triangle that reaches to the next input or the next output, whichever is further. Positions are counted in
// units of 1 / (2 * inputs * outputs) of the axis, in which the centres of all pixels are whole numbers.
// Only the `kept` outputs in the middle are made.
Filter triangle_filter(std::int64_t inputs, std::int64_t outputs, int kept) {
  const std::int64_t reach = 2 * std::max(inputs, outputs);
  Filter filter{.taps = static_cast<int>(std::min(inputs, (reach + outputs - 1) / outputs))};
  std::vector<std::int64_t> heights(filter.taps);
  const std::int64_t margin = std::llrint(static_cast<double>(outputs - kept) / 2);  // half to even, as torchvision
  for (std::int64_t output = margin; output < margin + kept; ++output) {
    const std::int64_t centre = (2 * output + 1) * inputs;
    const std::int64_t first =
        std::clamp<std::int64_t>((centre - reach + outputs) / (2 * outputs), 0, inputs - filter.taps);
    filter.first.push_back(static_cast<int>(first));
    for (int tap = 0; tap < filter.taps; ++tap) {
      heights[tap] = std::max<std::int64_t>(0, reach - std::abs((2 * (first + tap) + 1) * outputs - centre));
    }
    // Rounding the running sum, not each weight, keeps a flat colour exact.
    std::partial_sum(heights.begin(), heights.end(), heights.begin());
    std::int64_t given = 0;
    for (const std::int64_t so_far : heights) {
      const std::int64_t due = ((so_far << kWeightBits) + heights.back() / 2) / heights.back();
      filter.weights.push_back(static_cast<std::uint16_t>(due - given));
      given = due;
    }
  }
  return filter;
}

void blend_rows(const Photo& photo, const Filter& filter, std::size_t y, std::span<std::uint32_t> blend) {
  std::ranges::fill(blend, 0);
  for (int tap = 0; tap < filter.taps; ++tap) {
    const std::uint8_t* row = &photo.rgb[(filter.first[y] + tap) * blend.size()];
    const std::uint16_t weight = filter.weights[y * filter.taps + tap];
    for (std::size_t i = 0; i < blend.size(); ++i) blend[i] += static_cast<std::uint32_t>(weight) * row[i];
  }
  for (std::uint32_t& value : blend) value >>= kWeightBits - kBetweenBits;
}

void blend_columns(std::span<const std::uint32_t> row, const Filter& filter, std::uint8_t* out) {
  constexpr int kShift = kWeightBits + kBetweenBits;
  const std::uint16_t* weight = filter.weights.data();
  for (const int first : filter.first) {
    const std::uint32_t* pixel = &row[3 * first];
    std::uint32_t red = 0, green = 0, blue = 0;
    for (int tap = 0; tap < filter.taps; ++tap, ++weight, pixel += 3) {
      red += *weight * pixel[0];
      green += *weight * pixel[1];
      blue += *weight * pixel[2];
    }
    for (const std::uint32_t sum : {red, green, blue}) *out++ = (sum + (1U << (kShift - 1))) >> kShift;
  }
}

}  // namespace

void resize(const Photo& photo, int width, int height, std::span<std::uint8_t> out, int short_side) {
  if (std::min({photo.width, photo.height, width, height}) < 1 || out.size() != std::size_t{3} * width * height ||
      photo.rgb.size() != std::size_t{3} * photo.width * photo.height) {
    throw std::invalid_argument("resize: a size is not positive, or does not match its buffer");
  }
  if (short_side != 0 && short_side < std::max(width, height)) {
    throw std::invalid_argument("resize: the short side is shorter than the crop");
  }
  if (photo.width == width && photo.height == height && short_side == 0) {
    std::ranges::copy(photo.rgb, out.begin());
    return;
  }
  const auto filter = [&](int inputs, int kept) {
    const std::int64_t scaled = std::int64_t{short_side} * inputs / std::min(photo.width, photo.height);
    return triangle_filter(inputs, short_side == 0 ? kept : scaled, kept);
  };
  const Filter vertical = filter(photo.height, height);
  const Filter horizontal = filter(photo.width, width);
  // Rows go first: that pass vectorizes, and in a shrinking photo it leaves less for the one that does not.
  std::vector<std::uint32_t> row(std::size_t{3} * photo.width);
  for (int y = 0; y < height; ++y) {
    blend_rows(photo, vertical, y, row);
    blend_columns(row, horizontal, &out[std::size_t{3} * width * y]);
  }
}

}  // namespace signet::io
