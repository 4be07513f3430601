#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "kernels/ranks.hpp"
#include "kernels/recorders.hpp"

namespace signet::kernels {

// Sums some arrays over all ranks, as one message. A GPU does it with NCCL.
struct AllReduce {
  struct Array {
    const float* own;
    float* sum;
    std::size_t count;
  };

  std::shared_ptr<Ranks> ranks;
  std::vector<Array> arrays;

  // For a device whose memory is the host's.
  void run_on_host() const;
};

namespace cpu {
void record(Recorder& recorder, const AllReduce& call);
}  // namespace cpu

namespace cuda {
void record(Recorder& recorder, const AllReduce& call);
}  // namespace cuda

}  // namespace signet::kernels
