#pragma once

#include <string>
#include <vector>

#include "engine/device.hpp"

namespace signet::tasks {

struct KernelCheck {
  std::string layer;
  std::vector<std::string> kernels;
  bool right = false;
};

// Runs one layer of each kind forwards and backwards on the device, and compares the results with the same sums
// written as elementwise products on the CPU.
std::vector<KernelCheck> check_kernels(const Device& device);

}  // namespace signet::tasks
