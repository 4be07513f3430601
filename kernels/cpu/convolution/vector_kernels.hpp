// The inner loops of the convolutions, compiled once for each instruction set. All else is plain C++.
#pragma once

#include <cstdint>

#include "kernels/convolution.hpp"

namespace signet::kernels::cpu {

inline constexpr int kMostTileRows = 8;
inline constexpr int kMostTileVectors = 3;

// A small matrix in a thread's buffer. Its pitch is a whole number of vectors, and it is aligned to one.
struct Panel {
  float* data;
  int rows, columns, pitch;

  float* row(Index index) const { return data + index * pitch; }
};

// A matrix whose element is data[rows[i] + columns[j]].
struct Gathered {
  const float* data;
  const Index* rows;
  const Index* columns;
};

struct VectorKernels {
  int lanes;

  // sums = a * b, or sums += a * b. Works in whole tiles, so `a` and `sums` need room for the rest of the last one.
  // The pitch of `b` and `sums` is at most kMostTileVectors.
  void (*multiply)(Gathered a, Panel b, Panel sums, bool accumulate);
  // to[i][j] = from[offsets[i] + j]. Writes only those columns, and `to` need not be aligned.
  void (*pack_rows)(const float* from, const Index* offsets, Panel to);
  // to[i][j] = from[j * pitch + i], and zeros up to the pitch of `to`.
  void (*pack_columns)(const float* from, Index pitch, Panel to);
  // totals[j] += the sum of column j.
  void (*sum_columns)(Panel from, float* totals);
  // to[i * pitch + j] = sums[i][j], or +=.
  void (*store_rows)(Panel sums, float* to, Index pitch, bool accumulate);
  // Row i goes through the epilogue to pixels[i], from `channel` on.
  void (*store_pixels)(Panel sums, const Epilogue& epilogue, const View& result, const Index* pixels, int channel);
  // Each four rows make one pooled pixel, from `pixel` and `channel` on.
  void (*store_pooled)(Panel sums, const ConvForward& call, Index pixel, int channel);
  // sums[i] = x . w[i], for `count` rows of w, which lie `pitch` apart.
  void (*dot_rows)(const float* x, const float* w, Index pitch, int length, int count, float* sums);

  int vectors(Index floats) const { return ceil_div(floats, lanes); }
};

// The best that this processor runs.
const VectorKernels& vector_kernels();

}  // namespace signet::kernels::cpu
