#include "kernels/all_reduce.hpp"

#include <algorithm>

#include "kernels/cpu/recorder.hpp"
#include "kernels/cuda/recorder.hpp"

namespace signet::kernels {

void AllReduce::run_on_host() const {
  for (const auto& [own, sum, count] : arrays) {
    std::copy_n(own, count, sum);
    ranks->sum({sum, count});
  }
}

void cpu::record(Recorder& recorder, const AllReduce& call) {
  recorder.launch("all_reduce", [call] { call.run_on_host(); });
}

void cuda::record(Recorder& recorder, const AllReduce& call) { recorder.all_reduce(std::make_shared<AllReduce>(call)); }

}  // namespace signet::kernels
