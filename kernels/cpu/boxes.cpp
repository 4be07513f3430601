#include "kernels/boxes/items.hpp"
#include "kernels/boxes/suppress.hpp"
#include "kernels/cpu/recorder.hpp"

namespace signet::kernels::cpu {
namespace {

template <class Call>
void record_one(Recorder& recorder, const Call& call) {
  const auto work = items_of(call);
  recorder.launch(std::string(work.name()), [work, threads = recorder.threads()] {
#pragma omp parallel for num_threads(threads)
    for (Index item = 0; item < work.items(); ++item) work(item);
  });
}

// A core takes a whole picture.
void record_one(Recorder& recorder, const SuppressBoxes& call) {
  auto* lists = recorder.scratch().take<std::int32_t>(Index{call.batch} * call.candidates);
  recorder.launch("suppress_boxes", [call, lists, threads = recorder.threads()] {
#pragma omp parallel for num_threads(threads) schedule(dynamic)
    for (int picture = 0; picture < call.batch; ++picture) {
      suppress_picture(call, lists, picture, 0, 1, [](Contender best, int /*round*/) { return best; });
    }
  });
}

}  // namespace

void record(Recorder& recorder, const BoxCall& call) {
  std::visit([&](const auto& each) { record_one(recorder, each); }, call);
}

}  // namespace signet::kernels::cpu
