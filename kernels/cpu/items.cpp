// Runs the items of a call on all cores, compiled once for each vector instruction set.

#include "kernels/items.hpp"

#include <algorithm>

#include "kernels/cpu/recorder.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/items.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace signet::kernels::cpu::HWY_NAMESPACE {

// Flattening compiles the shared formulas for this instruction set. The call is a copy, so that the compiler knows
// that no store changes it.
template <class Call>
HWY_NOINLINE HWY_FLATTEN void run_each(const Call& shared, Index first, Index end) {
  const Call call = shared;
  for (Index item = first; item < end; ++item) call(item);
}

void run_items(const ItemCall& any, Index first, Index end) {
  std::visit([&](const auto& call) { run_each(call, first, end); }, any);
}

}  // namespace signet::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace signet::kernels::cpu {

HWY_EXPORT(run_items);

void record(Recorder& recorder, const ItemCall& call) {
  constexpr Index kItemsWorthSharing = 1024;
  const Index items = std::visit([](const auto& each) { return each.items(); }, call);
  const int threads = items < kItemsWorthSharing ? 1 : recorder.threads();
  recorder.launch(std::visit([](const auto& each) { return std::string(each.name()); }, call), [=] {
#pragma omp parallel for num_threads(threads)
    for (int part = 0; part < threads; ++part) {
      HWY_DYNAMIC_DISPATCH(run_items)(call, items * part / threads, items * (part + 1) / threads);
    }
  });
}

}  // namespace signet::kernels::cpu
#endif
