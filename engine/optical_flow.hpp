// TV-L1 optical flow. See docs/optical-flow.md.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/tensor.hpp"
#include "kernels/optical_flow.hpp"

namespace signet {

using kernels::FlowSettings;

// "default", which is FlowSettings{}, "opencv" and "fast".
std::vector<std::string> flow_preset_names();
FlowSettings flow_preset(std::string_view name);

// Throws std::invalid_argument, naming the parameter and its range.
void validate(const FlowSettings& settings);

// The motion from each frame to the next, in pixels to the right and down: frame[i](x) = frame[i + 1](x + flow[i](x)).
// Takes uint8 [frames, height, width, 1 or 3], grey or RGB, to float32 [frames - 1, height, width, 2].
// A pair's result does not depend on the other frames. A GPU needs about 80 bytes for each pixel of each pair.
Tensor optical_flow(const Tensor& frames, const FlowSettings& settings = {});

}  // namespace signet
