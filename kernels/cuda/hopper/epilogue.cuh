// From sums to bf16 results. The activation is applied in registers, and pixels of 64 channels are put together in
// shared memory. TMA stores them, unless they have to meet another tensor, be scattered or become E4M3.
//
// `Pixels` says where they go: whether it `contains(pixel)`, and if so which `view_row(pixel)` takes it.
#pragma once

#include "kernels/cuda/e4m3_results.cuh"
#include "kernels/cuda/hopper/warpgroup.cuh"

namespace signet::kernels::cuda::hopper {

// Whether the results, the residual and the gate consist of whole 16-byte pieces of bf16, or halves of E4M3.
inline bool stores_in_pieces(const Destination& result) {
  const auto in_pieces = [](const View& view) {
    return !view || (view.type != DType::kFloat32 && has_aligned_rows(view));
  };
  const Epilogue& epilogue = result.epilogue;
  return result.columns % 8 == 0 && in_pieces(result.view) && in_pieces(epilogue.residual.view) &&
         in_pieces(epilogue.gate);
}

__device__ __forceinline__ bool reads_tensors(const Epilogue& epilogue) { return epilogue.residual || epilogue.gate; }

__device__ __forceinline__ bool needs_threads_to_store(const Destination& result) {
  return result.scattered || reads_tensors(result.epilogue) || result.view.type == DType::kE4m3;
}

// Rounds eight sums of a wgmma, 16 rows by 16 columns for the warp. The activation comes first, unless it has to
// wait for a residual.
__device__ __forceinline__ uint4 activate(const float* sums, const Epilogue& epilogue) {
  const auto pair = [&](int i, Activation apply) { return pack_bfloat16(apply(sums[i]), apply(sums[i + 1])); };
  const auto all_pairs = [&](Activation apply) {
    return uint4{pair(0, apply), pair(2, apply), pair(4, apply), pair(6, apply)};
  };
  return epilogue.residual || epilogue.activation == Activation{} ? all_pairs({}) : all_pairs(epilogue.activation);
}

__device__ __forceinline__ uint4* piece_at(const View& view, int row, int column) {
  return reinterpret_cast<uint4*>(view.as<Bfloat16>() + view.offset(row, column));
}

__device__ __forceinline__ void store_piece(const Destination& result, int row, int column, uint4 piece) {
  if (result.view.type == DType::kE4m3) {
    const float scale = result.scales.of_result;
    *reinterpret_cast<uint2*>(result.view.as<E4m3>() + result.view.offset(row, column)) = {
        to_e4m3_word(piece.x, piece.y, scale), to_e4m3_word(piece.z, piece.w, scale)};
  } else {
    *piece_at(result.view, row, column) = piece;
  }
}

// Applies a formula to each channel of two pieces. It meets rounded values, as it would in a kernel of its own.
template <class Formula>
__device__ __forceinline__ uint4 combine(uint4 as, uint4 bs, Formula formula) {
  const auto pair = [&](std::uint32_t a, std::uint32_t b) {
    return pack_bfloat16(formula(low_bfloat16(a), low_bfloat16(b)), formula(high_bfloat16(a), high_bfloat16(b)));
  };
  return {pair(as.x, bs.x), pair(as.y, bs.y), pair(as.z, bs.z), pair(as.w, bs.w)};
}

// Stores rows of shared memory, with eight threads to each. All the loads of the first tensor that the epilogue reads
// are under way before any is needed. For batch norm's sums, shared memory is left with the finished results.
template <int Rows, class Pixels>
__device__ __forceinline__ void store_by_threads(const Destination& result, Worker worker, std::uint32_t start,
                                                 int first_column, const Pixels& pixels) {
  constexpr int kPassRows = kWarpgroupSize / 8;
  constexpr int kPasses = Rows / kPassRows;
  const Epilogue& epilogue = result.epilogue;
  const View& first_read = epilogue.residual ? epilogue.residual.view : epilogue.gate;
  const int column = first_column + worker.thread % 8 * 8;
  int rows[kPasses];
  uint4 fetched[kPasses] = {};
#pragma unroll
  for (int pass = 0; pass < kPasses; ++pass) {
    const int pixel = pass * kPassRows + worker.thread / 8;
    rows[pass] = column < result.columns && pixels.contains(pixel) ? pixels.view_row(pixel) : -1;
    if (first_read && rows[pass] >= 0) fetched[pass] = *piece_at(first_read, rows[pass], column);
  }
#pragma unroll
  for (int pass = 0; pass < kPasses; ++pass) {
    if (rows[pass] < 0) continue;
    const std::uint32_t place = start + pass * kPassRows * kBoxRowBytes + swizzled(worker.thread * kPieceBytes);
    uint4 piece = load_shared_piece(place);
    if (epilogue.residual) {
      piece = combine(piece, fetched[pass],
                      [&](float x, float addend) { return epilogue.residual.join(x, addend, epilogue.activation); });
      if (epilogue.gate) fetched[pass] = *piece_at(epilogue.gate, rows[pass], column);
    }
    if (epilogue.gate) {
      piece = combine(piece, fetched[pass],
                      [&](float y, float below) { return epilogue.gate_activation.gradient(y, below); });
    }
    if (first_read && result.norm.x) store_shared(place, piece);
    store_piece(result, rows[pass], column, piece);
  }
}

__device__ __forceinline__ bool needs_prefetch(const Destination& result) {
  return reads_tensors(result.epilogue) || result.norm.x;
}

// Asks for what the epilogue of 64 pixels will read before the multiplications, since nothing would hide the wait for
// it after them.
template <class Pixels>
__device__ __forceinline__ void prefetch_for_epilogue(const Destination& result, Worker worker, int first_column,
                                                      const Pixels& pixels) {
  const int column = first_column + worker.thread % 2 * (kChunk / 2);
  if (!pixels.contains(worker.thread / 2) || column >= result.columns) return;
  const int row = pixels.view_row(worker.thread / 2);
  if (result.epilogue.residual) prefetch_to_l2(piece_at(result.epilogue.residual.view, row, column));
  if (result.epilogue.gate) prefetch_to_l2(piece_at(result.epilogue.gate, row, column));
  if (result.norm.x) prefetch_to_l2(piece_at(result.norm.x, row, column));
}

}  // namespace signet::kernels::cuda::hopper
