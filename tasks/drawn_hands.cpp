#include "tasks/drawn_hands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <string_view>
#include <vector>

#include "io/photo.hpp"
#include "kernels/random.hpp"

namespace signet::tasks {
namespace {

// In a picture that spans -1 to 1, with y down. As a complex number, a point turns and scales by one product.
using Point = std::complex<float>;

struct Stroke {
  Point from, to;
  float radius;

  float distance(Point at) const {
    const float along = std::clamp(((at - from) / (to - from)).real(), 0.0F, 1.0F);
    return std::sqrt(std::norm(at - from - along * (to - from))) - radius;
  }
};

struct HandShape {
  std::string_view name;
  std::array<bool, 5> raised;  // from the thumb to the little finger
};

constexpr std::array<HandShape, 6> kShapes{{{"fist", {false, false, false, false, false}},
                                            {"point", {false, true, false, false, false}},
                                            {"victory", {false, true, true, false, false}},
                                            {"horns", {false, true, false, false, true}},
                                            {"call", {true, false, false, false, true}},
                                            {"open", {true, true, true, true, true}}}};

std::vector<Stroke> strokes_of(const HandShape& shape, kernels::Random random) {
  constexpr std::array<Point, 5> kKnuckles{
      {{-0.24F, 0.3F}, {-0.21F, 0}, {-0.07F, -0.04F}, {0.07F, -0.02F}, {0.21F, 0.03F}}};
  constexpr std::array kLeans{-1.0F, -0.25F, 0.0F, 0.2F, 0.45F};
  constexpr std::array kLengths{0.36F, 0.54F, 0.6F, 0.54F, 0.44F};
  std::vector<Stroke> strokes{{{0, 0.18F}, {0, 0.3F}, 0.29F}, {{0, 0.4F}, {0, 2}, 0.18F}};  // palm and wrist
  for (int finger = 0; finger < 5; ++finger) {
    const float lean = kLeans[finger] + 0.07F * random.symmetric(finger);
    const Point reach = std::polar(shape.raised[finger] ? kLengths[finger] : 0.08F, lean) * Point(0, -1);
    strokes.push_back({kKnuckles[finger], kKnuckles[finger] + reach, 0.062F});
  }
  return strokes;
}

io::Photo draw(const HandShape& shape, int size, kernels::Random random) {
  const std::vector<Stroke> strokes = strokes_of(shape, random.stream(0));
  const kernels::Random pose = random.stream(1);
  const Point turn = std::polar(1 + 0.15F * pose.symmetric(0), 0.3F * pose.symmetric(1));
  const Point shift(0.12F * pose.symmetric(2), 0.1F * pose.symmetric(3));
  const float light = 0.8F + 0.2F * pose.symmetric(4);
  const std::array skin{240 * light, 190 * light, 160 * light};
  const std::array ground{45 + 40 * pose.symmetric(5), 45 + 40 * pose.symmetric(6), 45 + 40 * pose.symmetric(7)};

  io::Photo photo{size, size};
  const float pixel = 2 / static_cast<float>(size);
  for (int y = 0; y < size; ++y) {
    for (int x = 0; x < size; ++x) {
      const Point at = (Point(x + 0.5F, y + 0.5F) * pixel - Point(1, 1) - shift) * turn;
      float distance = INFINITY;
      for (const Stroke& stroke : strokes) distance = std::min(distance, stroke.distance(at));
      const float cover = std::clamp(0.5F - distance / pixel, 0.0F, 1.0F);
      for (int c = 0; c < 3; ++c) photo.rgb.push_back(static_cast<std::uint8_t>(std::lerp(ground[c], skin[c], cover)));
    }
  }
  return photo;
}

}  // namespace

void draw_hands(const std::filesystem::path& folder, int count, int size, std::uint64_t seed) {
  std::uint64_t drawn = 0;
  for (const HandShape& shape : kShapes) {
    std::filesystem::create_directories(folder / shape.name);
    for (int i = 1; i <= count; ++i) {
      io::write_png(folder / shape.name / fmt::format("{}.png", i),
                    draw(shape, size, kernels::Random{seed}.stream(drawn++)));
    }
  }
}

}  // namespace signet::tasks
