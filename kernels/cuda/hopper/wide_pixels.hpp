// TMA moves a pixel as a row of 64 channels, however few it has. But neighbouring pixels lie side by side, so a line
// of a filter's taps can be read as a single tap of one wide pixel, which overlaps the next:
//
//   3x3x3 taps of 16 channels   are   3x3x1 taps of 48 channels, 16 apart
//
// The weights and their gradient already lie that way. The source does if its lines are stored with their padding, and
// is otherwise copied first, which costs little beside so many taps.
#pragma once

#include "kernels/cuda/implicit_gemm.hpp"
#include "kernels/cuda/recorder.hpp"

namespace signet::kernels::cuda::hopper {

// The same product on wide pixels or, where they would not help, as it is.
PixelProduct with_wide_pixels(Recorder& recorder, PixelProduct product);
WeightProduct with_wide_pixels(Recorder& recorder, WeightProduct product);

}  // namespace signet::kernels::cuda::hopper
