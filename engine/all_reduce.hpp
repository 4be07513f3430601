// Sums over the processes of a job. See docs/training.md.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "engine/tensor.hpp"
#include "kernels/ranks.hpp"

namespace signet {

using kernels::Ranks;

// Enough to fill the links between GPUs, and little enough that most of a network's gradients need not wait for the
// rest.
inline constexpr std::size_t kBucketBytes = std::size_t{16} << 20;

// Each of these float32 tensors, summed over all ranks. They go in the order in which they are computed, in buckets
// of about `bucket_bytes`. On a GPU each bucket sets off once it is full, while the later ones are still being
// computed.
std::vector<Tensor> all_reduce(const std::vector<Tensor>& tensors, const std::shared_ptr<Ranks>& ranks,
                               std::size_t bucket_bytes = kBucketBytes);

}  // namespace signet
