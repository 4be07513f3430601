// Batch norm's sums, taken from the results while they wait in shared memory, which saves reading them back.
#pragma once

#include "kernels/cuda/hopper/warpgroup.cuh"
#include "kernels/cuda/statistics.hpp"

namespace signet::kernels::cuda::hopper {

static_assert(kWarpgroups <= MomentTable::kMostPerMultiprocessor);

// A warpgroup's sums over all its tiles, for up to four chunks of 64 channels, in four registers of each thread.
// A warp takes 16 channels of each chunk, two to a lane. Its four groups of eight lanes take turns at the pixels, and
// group n keeps the totals of chunk n. Only the rows that `pixels` contains count.
class Moments {
 public:
  // Forwards: the sums of x and of its square.
  template <int Rows, class Pixels>
  __device__ __forceinline__ void add(Worker worker, std::uint32_t rows, int chunk, const Pixels& pixels) {
    add_terms<Rows>(worker, rows, chunk, pixels, [](float x, int /*turn*/, int /*which*/) { return Terms{x, x}; });
  }

  // Backwards: those of columns::GradientSums, for the chunk of the norm's channels from `first_column` on.
  template <int Rows, class Pixels>
  __device__ __forceinline__ void add_gradients(Worker worker, std::uint32_t rows, int chunk, const Pixels& pixels,
                                                const Normalization& norm, int first_column) {
    // The sums past the last channel are never stored.
    const int column = min(first_column + channel(worker), norm.x.channels - 2);
    std::uint32_t xs[Rows / kGroups];
    load_pairs(xs, worker, norm.x, column, pixels);
    float mean[2], factor[2], shift[2];
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      mean[i] = norm.mean[column + i];
      factor[i] = norm.scale[column + i] * norm.inverse_deviation[column + i];
      shift[i] = norm.shift[column + i];
    }
    add_terms<Rows>(worker, rows, chunk, pixels, [&](float dy, int turn, int which) {
      const float centred = half(xs[turn], which) - mean[which];
      return Terms{norm.activation.gradient(dy, centred * factor[which] + shift[which]), centred};
    });
  }

  // The warpgroup's tiles were this many columns wide, from `first_column` on.
  __device__ __forceinline__ void store(Worker worker, const MomentParts& parts, int part, int first_column,
                                        int columns) const {
    const int column = group(worker) * kChunk + channel(worker);
    if (column >= columns || first_column + column >= parts.channels) return;
    *reinterpret_cast<float4*>(parts.at(part, first_column + column)) = {totals_[0], totals_[1], totals_[2],
                                                                         totals_[3]};
  }

 private:
  static constexpr int kGroups = 4;

  // The two sums are those of the value, and of its product with the weight.
  struct Terms {
    float value, weight;
  };

  __device__ static int group(Worker worker) { return worker.lane() / 8; }
  __device__ static int channel(Worker worker) { return 16 * worker.warp() + worker.lane() % 8 * 2; }
  // The groups take every other row, which the swizzle puts on different banks.
  __device__ static int row(Worker worker, int turn) { return turn / 2 * 8 + 2 * group(worker) + turn % 2; }
  __device__ static float half(std::uint32_t pair, int which) {
    return which == 0 ? low_bfloat16(pair) : high_bfloat16(pair);
  }

  // What the thread meets at each of its turns, in a tensor of the result's shape. A lane finds one pixel in 32.
  template <int Turns, class Pixels>
  __device__ __forceinline__ static void load_pairs(std::uint32_t (&pairs)[Turns], Worker worker, const View& view,
                                                    int column, const Pixels& pixels) {
    constexpr int kTurnsAtOnce = kWarpSize / kGroups;
#pragma unroll
    for (int first = 0; first < Turns; first += kTurnsAtOnce) {
      const int pixel = first * kGroups + worker.lane();
      const int found = pixels.view_row(pixels.contains(pixel) ? pixel : 0);
#pragma unroll
      for (int turn = 0; turn < kTurnsAtOnce; ++turn) {
        const Index at = view.offset(__shfl_sync(kAllLanes, found, row(worker, turn)), column);
        pairs[first + turn] = *reinterpret_cast<const std::uint32_t*>(view.as<Bfloat16>() + at);
      }
    }
  }

  template <int Rows, class Pixels, class TermsOf>
  __device__ __forceinline__ void add_terms(Worker worker, std::uint32_t rows, int chunk, const Pixels& pixels,
                                            TermsOf terms_of) {
    float sums[4] = {};
#pragma unroll
    for (int turn = 0; turn < Rows / kGroups; ++turn) {
      const std::uint32_t within_eight_rows = row(worker, turn % 2) * kBoxRowBytes + channel(worker) * sizeof(Bfloat16);
      const std::uint32_t loaded = load_shared_pair(rows + turn / 2 * kSwizzleBytes + swizzled(within_eight_rows));
      const std::uint32_t pair = pixels.contains(row(worker, turn)) ? loaded : 0;
#pragma unroll
      for (int which = 0; which < 2; ++which) {
        const Terms terms = terms_of(half(pair, which), turn, which);
        sums[2 * which] += terms.value;
        sums[2 * which + 1] += terms.value * terms.weight;
      }
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      sums[i] += __shfl_xor_sync(kAllLanes, sums[i], 8);
      sums[i] += __shfl_xor_sync(kAllLanes, sums[i], 16);
      if (group(worker) == chunk) totals_[i] += sums[i];
    }
  }

  float totals_[4] = {};
};

}  // namespace signet::kernels::cuda::hopper
