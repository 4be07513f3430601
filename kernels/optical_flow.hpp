// TV-L1 optical flow (Zach, Pock and Bischof, 2007). The schedule and the formulas are in kernels/flow/.
#pragma once

#include <cstdint>

#include "kernels/recorders.hpp"

namespace signet::kernels {

struct FlowSettings {
  float lambda = 0.2F;         // the weight of matching brightness, against smoothness
  float theta = 0.3F;          // how loosely the flow that matches is tied to the flow that is smooth
  float tau = 0.25F;           // the step of the dual variables
  int scales = 12;             // the most levels in the pyramid
  float scale_step = 0.5F;     // the size of a level, as a share of the one before
  int least_side = 8;          // the pyramid ends before a level with a shorter side
  bool antialias = true;       // blur a level as it is shrunk
  int warps = 5;               // for each level
  int rounds = 2;              // the most for each warp; each is a median filter and then `iterations`
  int iterations = 32;         // for each round
  float epsilon = 0.01F;       // a warp ends once an iteration moves the flow less than this (RMS pixels); 0 is never
  int median = 5;              // the side of the filter: 3, 5, or 1 for none
  bool black_outside = false;  // match against black beyond the frame, as OpenCV does, instead of against nothing

  friend constexpr bool operator==(const FlowSettings&, const FlowSettings&) = default;
};

struct OpticalFlow {
  int pairs, height, width, channels;
  FlowSettings settings;
  const std::uint8_t* frames;  // [pairs + 1][height][width][channels], grey or RGB
  float* flow;                 // [pairs][height][width][2]
};

namespace cpu {
void record(Recorder& recorder, const OpticalFlow& call);
}  // namespace cpu

namespace cuda {
void record(Recorder& recorder, const OpticalFlow& call);
}  // namespace cuda

}  // namespace signet::kernels
