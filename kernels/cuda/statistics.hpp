// Batch norm's statistics of a convolution's result.
#pragma once

#include "kernels/batch_norm.hpp"
#include "kernels/cuda/recorder.hpp"

namespace signet::kernels::cuda {

// What a convolution has summed on its way: for each part of the rows and each channel, the sum of the values and
// that of their squares. float32 is enough for these, as the values are bf16. The channels are a multiple of 8.
struct MomentParts {
  float* sums = nullptr;
  int count = 0;
  int channels = 0;

  SIGNET_HD explicit operator bool() const { return sums != nullptr; }
  SIGNET_HD float* at(int part, int channel) const { return sums + 2 * (Index{part} * channels + channel); }
};

// Takes nothing if no statistics are wanted.
inline MomentParts take_moment_parts(Recorder& recorder, const MeasureBatch& measure, int count) {
  if (!measure.statistics) return {};
  return {recorder.scratch().take<float>(2 * Index{count} * measure.x.channels), count, measure.x.channels};
}

// Works out the statistics, if they are wanted: from the parts or, without any, by reading the result again.
void record_statistics(Recorder& recorder, const MeasureBatch& measure, const MomentParts& parts = {});

}  // namespace signet::kernels::cuda
