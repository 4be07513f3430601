// The thin interface through which the CUDA back end reaches a GPU. `runtime.cpp` implements it on the CUDA
// runtime, and the emulator in the tests implements it on the CPU.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "kernels/tier.hpp"

namespace signet::kernels::cuda {

// What the choice of kernels and tiles may depend on.
struct Card {
  Tier tier = Tier::kPlainCuda;
  int multiprocessors = 1;
  int shared_bytes = 0;  // the most that one block may ask for
};

struct LaunchShape {
  int blocks = 1;
  int threads = 1;
  int shared_bytes = 0;
};

struct Launch {
  std::string name;
  const void* kernel = nullptr;
  void (*invoke)(const void* kernel, const void* argument) = nullptr;  // calls the kernel as a host function
  LaunchShape shape;
  std::vector<std::byte> argument;
};

}  // namespace signet::kernels::cuda
