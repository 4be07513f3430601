#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "kernels/cuda/convolution.hpp"
#include "kernels/cuda/runtime.hpp"

namespace signet::kernels::cuda {

DeviceInfo describe(int index, const Card& card, const std::string& model) {
  return {fmt::format("cuda:{}", index), fmt::format("{}, {} multiprocessors", model, card.multiprocessors), card.tier};
}

CudaDevice::CudaDevice(int index, const Card& card, const std::string& model)
    : card_(card), info_(describe(index, card, model)) {}

bool CudaDevice::fuses_pooling(ConvPass pass, const ConvShape& shape, DType operands) const {
  return cuda::fuses_pooling(card_, pass, shape, operands);
}

CallPlan CudaDevice::plan(const Call& call) const {
  Recorder recorder = recorded(call, placeholder_address());
  CallPlan plan{.scratch_bytes = recorder.scratch().bytes()};
  for (const Launch& launch : recorder.launches()) plan.kernels.push_back(launch.name);
  return plan;
}

std::unique_ptr<Executable> CudaDevice::build(std::span<const Step> steps) {
  std::vector<Node> nodes;
  // The nodes that end each step: its last launch, or if it has none, the nodes that it would have waited for.
  std::vector<std::vector<int>> ends;
  for (const Step& step : steps) {
    std::vector<int> after;
    for (const int earlier : step.after) after.insert(after.end(), ends.at(earlier).begin(), ends.at(earlier).end());
    std::ranges::sort(after);
    after.erase(std::unique(after.begin(), after.end()), after.end());  // CUDA refuses an edge that is given twice

    Recorder recorder = recorded(step.call, step.scratch);
    for (Launch& launch : recorder.launches()) {
      nodes.push_back({std::move(launch), after});
      after = {static_cast<int>(nodes.size()) - 1};
    }
    ends.push_back(std::move(after));
  }
  return instantiate(std::move(nodes));
}

Recorder CudaDevice::recorded(const Call& call, void* scratch) const {
  select();  // encoding a tensor map needs a context
  Recorder recorder(scratch, card_);
  std::visit([&](const auto& arguments) { record(recorder, arguments); }, call);
  return recorder;
}

}  // namespace signet::kernels::cuda
