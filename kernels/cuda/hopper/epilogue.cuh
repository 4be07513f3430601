// From sums to bf16 results. The activation is applied in registers, and a chunk of 64 pixels by 64
// channels is put together in shared memory. TMA stores it, unless it has to be gated or scattered.
#pragma once

#include "kernels/cuda/hopper/warpgroup.cuh"

namespace signet::kernels::cuda::hopper {

// Whether the results, and the gate, consist of whole 16-byte pieces of bf16.
inline bool stores_in_pieces(const Destination& result) {
  const auto in_pieces = [](const View& view) { return view.type == DType::kBfloat16 && has_aligned_rows(view); };
  return result.columns % 8 == 0 && in_pieces(result.view) &&
         (!result.epilogue.gate || in_pieces(result.epilogue.gate));
}

__device__ __forceinline__ bool needs_threads_to_store(const Destination& result) {
  return result.scattered || result.epilogue.gate;
}

// Applies the activation to eight sums of a wgmma, 16 rows by 16 columns for the warp, and rounds them.
__device__ __forceinline__ uint4 activate(const float* sums, Activation activation) {
  const auto pair = [&](int i, Activation apply) { return pack_bfloat16(apply(sums[i]), apply(sums[i + 1])); };
  const auto all_pairs = [&](Activation apply) {
    return uint4{pair(0, apply), pair(2, apply), pair(4, apply), pair(6, apply)};
  };
  return activation == Activation{} ? all_pairs({}) : all_pairs(activation);
}

__device__ __forceinline__ uint4* piece_at(const View& view, int row, int column) {
  return reinterpret_cast<uint4*>(view.as<Bfloat16>() + view.offset(row, column));
}

// The values are already rounded, as they would be if the gate were a kernel of its own.
__device__ __forceinline__ uint4 gated(uint4 values, uint4 gates, Activation activation) {
  const auto pair = [&](std::uint32_t value, std::uint32_t gate) {
    return pack_bfloat16(low_bfloat16(value) * activation.derivative(low_bfloat16(gate)),
                         high_bfloat16(value) * activation.derivative(high_bfloat16(gate)));
  };
  return {pair(values.x, gates.x), pair(values.y, gates.y), pair(values.z, gates.z), pair(values.w, gates.w)};
}

// Stores a chunk with eight threads to a pixel. `view_row(pixel)` is the row that takes a pixel of the chunk, or -1.
template <class ViewRow>
__device__ __forceinline__ void store_by_threads(const Destination& result, Worker worker, std::uint32_t chunk,
                                                 int first_column, ViewRow view_row) {
  constexpr int kPassPixels = kWarpgroupSize / 8;
  constexpr int kPasses = kChunk / kPassPixels;
  const View& gate = result.epilogue.gate;
  const int column = first_column + worker.thread % 8 * 8;
  int rows[kPasses];
  uint4 gates[kPasses] = {};
#pragma unroll
  for (int pass = 0; pass < kPasses; ++pass) {
    rows[pass] = column < result.columns ? view_row(pass * kPassPixels + worker.thread / 8) : -1;
    if (gate && rows[pass] >= 0) gates[pass] = *piece_at(gate, rows[pass], column);
  }
#pragma unroll
  for (int pass = 0; pass < kPasses; ++pass) {
    uint4 piece = load_shared_piece(chunk + pass * kPassPixels * kBoxRowBytes + swizzled(worker.thread * kPieceBytes));
    if (gate) piece = gated(piece, gates[pass], result.epilogue.gate_activation);
    if (rows[pass] >= 0) *piece_at(result.view, rows[pass], column) = piece;
  }
}

// Asks for a chunk's gate before the multiplications, since nothing would hide the wait for it after them.
template <class ViewRow>
__device__ __forceinline__ void prefetch_gate(const Destination& result, Worker worker, int first_column,
                                              ViewRow view_row) {
  const int row = view_row(worker.thread / 2);
  const int column = first_column + worker.thread % 2 * (kChunk / 2);
  if (row >= 0 && column < result.columns) prefetch_to_l2(piece_at(result.epilogue.gate, row, column));
}

}  // namespace signet::kernels::cuda::hopper
