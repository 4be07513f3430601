// One pair's optical flow: Middlebury's .flo files, and the two ways to show it in eight bits.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "io/video.hpp"

namespace signet::io {

struct FlowView {
  FrameSize size;
  std::span<const float> xy;  // [height, width, 2], in pixels to the right and down
};

struct FlowField {
  FrameSize size;
  std::vector<float> xy;

  FlowView view() const { return {size, xy}; }
};

FlowField read_flo(const std::filesystem::path& path);
void write_flo(const std::filesystem::path& path, FlowView flow);

// The mean distance between two fields of one size, in pixels. Pixels that `truth` marks as unknown are left out; if
// all are, the result is not a number.
double endpoint_error(FlowView flow, FlowView truth);

float longest_motion(FlowView flow);

// Middlebury's colours: hue is the direction, and saturation is the length, full at `bound`. Longer motion is darker.
Photo colour_wheel(FlowView flow, float bound);

// One axis, 0 for x or 1 for y, as denseflow stores it: -bound is 0 and bound is 255.
std::vector<std::uint8_t> to_bytes(FlowView flow, int axis, float bound);

}  // namespace signet::io
