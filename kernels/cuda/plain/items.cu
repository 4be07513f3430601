// Runs the items of a call, one for each thread at a time.

#include <algorithm>

#include "kernels/cuda/kernel.cuh"
#include "kernels/items.hpp"

namespace signet::kernels::cuda {
namespace {

constexpr int kThreads = 128;
constexpr int kMostBlocksPerMultiprocessor = 64;  // a few times what fits at once, so that the last wave is short

template <class Call>
struct Work {
  Call call;
  Index items;
};

template <class Call>
__global__ void __launch_bounds__(kThreads, 4) run_items(const __grid_constant__ Work<Call> work) {
  const Index step = Index{gridDim.x} * kThreads;
  for (Index item = Index{blockIdx.x} * kThreads + threadIdx.x; item < work.items; item += step) work.call(item);
}

}  // namespace

void record(Recorder& recorder, const ItemCall& call) {
  const auto launch = [&]<class Call>(const Call& each) {
    const Index most_blocks = recorder.card().multiprocessors * kMostBlocksPerMultiprocessor;
    const auto blocks = static_cast<int>(std::min(ceil_div(each.items(), kThreads), most_blocks));
    recorder.launch(std::string(each.name()), run_items<Call>, {blocks, kThreads}, Work<Call>{each, each.items()});
  };
  std::visit(launch, call);
}

}  // namespace signet::kernels::cuda
