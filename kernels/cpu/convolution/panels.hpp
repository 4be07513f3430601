// The channels of a product are cut into groups of whole vectors, and a group into panels as wide as a tile.
#pragma once

#include <algorithm>
#include <array>

#include "kernels/cpu/convolution/tasks.hpp"
#include "kernels/cpu/convolution/vector_kernels.hpp"

namespace signet::kernels::cpu {

// One of `parts` nearly equal parts, cut between vectors.
inline Range part_in_vectors(const VectorKernels& simd, Range channels, int part, int parts) {
  const Range vectors = part_of({0, simd.vectors(channels.count)}, part, parts);
  const int first = vectors.first * simd.lanes;
  return {channels.first + first, std::min(vectors.count * simd.lanes, channels.count - first)};
}

class Panels {
 public:
  static constexpr int kMost = 16;

  struct Span {
    int first, count;  // channels
    int pitch;
  };

  Panels(const VectorKernels& simd, Range channels) : count_(ceil_div(simd.vectors(channels.count), kMostTileVectors)) {
    for (int i = 0; i < count_; ++i) {
      const Range part = part_in_vectors(simd, channels, i, count_);
      spans_.at(i) = {part.first, part.count, round_up(part.count, simd.lanes)};
    }
  }

  int count() const { return count_; }
  const Span* begin() const { return spans_.data(); }
  const Span* end() const { return begin() + count_; }

 private:
  int count_;
  std::array<Span, kMost> spans_;
};

}  // namespace signet::kernels::cpu
