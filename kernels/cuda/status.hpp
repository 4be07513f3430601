#pragma once

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <string_view>

#include "kernels/device.hpp"

namespace signet::kernels::cuda {

inline void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // clears it, so that a later call is not blamed
  throw DeviceError(fmt::format("CUDA failed while {}: {}", action, cudaGetErrorString(status)));
}

}  // namespace signet::kernels::cuda
