// The steps of optical flow on a band of rows, compiled for each vector instruction set.
#pragma once

#include "kernels/flow/sampling.hpp"

namespace signet::kernels::cpu {

// The first row is a multiple of flow::kRowMultiple. How a level is cut into bands changes no bit of the result.
struct Band {
  int first, end;
};

// How many floats a thread needs for itself.
Index band_scratch_size(const flow::Level& finest);

void make_band(const flow::MakeLevel& make, int frame, Band band);

// A pass leaves in `moves[y]` the sum of the squared moves of row y in its last iteration.
void run_band(const flow::PairStep& job, Band band, float* scratch, float* moves);

}  // namespace signet::kernels::cpu
