#pragma once

#include "kernels/cuda/implicit_gemm.hpp"

namespace signet::kernels::cuda::hopper {

// Takes 3x3 filters at stride 1 on up to 64 channels, of those products whose tensors TMA can load and store.
bool try_record_halo_window(Recorder& recorder, const PixelProduct& product);

}  // namespace signet::kernels::cuda::hopper
