#include "kernels/cuda/plain/items.cuh"
#include "kernels/items.hpp"

namespace signet::kernels::cuda {

void record(Recorder& recorder, const ItemCall& call) {
  std::visit([&](const auto& each) { launch_items(recorder, each); }, call);
}

}  // namespace signet::kernels::cuda
