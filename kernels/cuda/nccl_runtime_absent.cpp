#include "kernels/cuda/nccl.hpp"
#include "kernels/device.hpp"

namespace signet::kernels::cuda {

Nccl::Nccl(Ranks& /*ranks*/) {
  throw DeviceError("several GPUs need NCCL, which this build lacks: install libnccl-dev, and build again");
}

Nccl::~Nccl() {}

void Nccl::enqueue(const AllReduce& /*call*/, CUstream_st* /*stream*/) const {}

}  // namespace signet::kernels::cuda
