#include "io/flow_field.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "io/file.hpp"

namespace signet::io {
namespace {

struct FloHeader {
  std::array<char, 4> magic;
  std::int32_t width, height;
};

constexpr std::array<char, 4> kFloMagic{'P', 'I', 'E', 'H'};
constexpr float kUnknownAbove = 1e9F;

using Colour = std::array<float, 3>;

// From red through yellow, green, cyan, blue and magenta, with more steps where the eye tells more hues apart.
std::vector<Colour> wheel_hues() {
  constexpr int kSteps[] = {15, 6, 4, 11, 13, 6};
  constexpr Colour kCorners[] = {{1, 0, 0}, {1, 1, 0}, {0, 1, 0}, {0, 1, 1}, {0, 0, 1}, {1, 0, 1}, {1, 0, 0}};
  std::vector<Colour> hues;
  for (int arc = 0; arc < 6; ++arc) {
    for (int step = 0; step < kSteps[arc]; ++step) {
      const float share = static_cast<float>(step) / kSteps[arc];
      Colour& hue = hues.emplace_back();
      for (int c = 0; c < 3; ++c) hue[c] = std::lerp(kCorners[arc][c], kCorners[arc + 1][c], share);
    }
  }
  return hues;
}

float length_of(float x, float y) { return std::sqrt(x * x + y * y); }

}  // namespace

FlowField read_flo(const std::filesystem::path& path) {
  InputFile file(path);
  FloHeader header{};
  if (file.size() >= sizeof header) file.read(&header, sizeof header);
  if (header.magic != kFloMagic) throw FileError(path, "is not a .flo file");
  const FrameSize size{header.width, header.height};
  const std::size_t bytes = file.size() - sizeof header;
  if (size.width <= 0 || size.height <= 0 || bytes / (2 * sizeof(float)) != size.pixels()) {
    throw FileError(path, fmt::format("is cut off or damaged: {} bytes are not the flow of {}x{} pixels", bytes,
                                      size.width, size.height));
  }
  FlowField flow{size, std::vector<float>(2 * size.pixels())};
  file.read(flow.xy.data(), std::span(flow.xy).size_bytes());
  return flow;
}

void write_flo(const std::filesystem::path& path, FlowView flow) {
  const FloHeader header{kFloMagic, flow.size.width, flow.size.height};
  write_file(path, std::string_view(reinterpret_cast<const char*>(&header), sizeof header),
             std::string_view(reinterpret_cast<const char*>(flow.xy.data()), flow.xy.size_bytes()));
}

double endpoint_error(FlowView flow, FlowView truth) {
  if (flow.size != truth.size) throw std::invalid_argument("endpoint_error: the fields differ in size");
  double sum = 0, known = 0;
  for (std::size_t i = 0; i < truth.xy.size(); i += 2) {
    if (!(std::abs(truth.xy[i]) <= kUnknownAbove && std::abs(truth.xy[i + 1]) <= kUnknownAbove)) continue;
    sum += length_of(flow.xy[i] - truth.xy[i], flow.xy[i + 1] - truth.xy[i + 1]);
    ++known;
  }
  return sum / known;
}

float longest_motion(FlowView flow) {
  float longest = 0;
  for (std::size_t i = 0; i < flow.xy.size(); i += 2)
    longest = std::max(longest, length_of(flow.xy[i], flow.xy[i + 1]));
  return longest;
}

Photo colour_wheel(FlowView flow, float bound) {
  static const std::vector<Colour> hues = wheel_hues();
  const int last = static_cast<int>(hues.size()) - 1;
  Photo photo{flow.size.width, flow.size.height, std::vector<std::uint8_t>(3 * flow.size.pixels())};
#pragma omp parallel for
  for (std::size_t i = 0; i < flow.size.pixels(); ++i) {
    const float x = flow.xy[2 * i], y = flow.xy[2 * i + 1];
    const float length = length_of(x, y) / bound;
    if (!std::isfinite(length)) continue;
    const float place = (std::atan2(-y, -x) * std::numbers::inv_pi_v<float> + 1) / 2 * last;
    const int before = std::min(static_cast<int>(place), last - 1);
    for (int c = 0; c < 3; ++c) {
      const float hue = hues[before][c] + (place - before) * (hues[before + 1][c] - hues[before][c]);
      photo.rgb[3 * i + c] = static_cast<std::uint8_t>(255 * (length <= 1 ? 1 - length * (1 - hue) : 0.75F * hue));
    }
  }
  return photo;
}

// In double precision and with halves going to the even side, as there.
std::vector<std::uint8_t> to_bytes(FlowView flow, int axis, float bound) {
  std::vector<std::uint8_t> bytes(flow.size.pixels());
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const double motion = std::clamp(flow.xy[2 * i + axis], -bound, bound);
    bytes[i] = static_cast<std::uint8_t>(std::lrint(255 * (motion + bound) / (2.0 * bound)));
  }
  return bytes;
}

}  // namespace signet::io
