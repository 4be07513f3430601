// A tensor map describes a tensor to Hopper's copy engine, TMA. One thread can then move a whole box of it between
// global and shared memory. What lies outside the tensor loads as zero and is not stored.
//
// In shared memory each row of a box takes 128 bytes, and its eight 16-byte pieces are swizzled.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/view.hpp"
#include "kernels/window.hpp"

namespace signet::kernels::cuda {

inline constexpr int kBoxRowBytes = 128;
inline constexpr int kPieceBytes = 16;  // TMA wants a tensor's address and strides in multiples of this too
inline constexpr int kSwizzleBytes = 1024;

// Where the byte that would lie at a shared address really lies. The pieces of a row trade places by the row's
// number, so that a column of eight pieces covers all the banks.
SIGNET_HD constexpr std::uint32_t swizzled(std::uint32_t address) { return address ^ (address >> 3 & 0x70U); }

struct alignas(128) TensorMap {
  std::array<std::uint64_t, 16> opaque;
};

// The axes of a tiled map go from the innermost outwards. The first runs along a row of the view.
struct TiledTensor {
  View view;
  std::array<Index, 3> sizes = {1, 1, 1};
  std::array<Index, 3> row_steps = {1, sizes[0], sizes[0] * sizes[1]};
};

// A box has 128 bytes along the first axis, and these sizes, up to 256, along the others.
TensorMap encode_tiled(const TiledTensor& tensor, std::array<int, 3> box);

// A box holds 128 bytes of the channels of `pixels` patches in a row, all seen through one tap. The engine itself
// steps by the stride and goes on over the ends of rows, planes and images.
TensorMap encode_im2col(const View& view, int batch, const Window& window, int pixels);

// The first tap of a patch ranges over the input, with its ends moved by these.
constexpr Dims lower_corner(const Window& window) { return all(0) - window.pad_before; }
constexpr Dims upper_corner(const Window& window) { return window.pad_after - window.span(); }

inline bool has_aligned_rows(const View& view) {
  return (reinterpret_cast<std::uintptr_t>(view.data) | view.pitch * bytes_of(view.type)) % kPieceBytes == 0;
}

// Corners and the offsets of taps have five bits on each axis, and strides have three.
constexpr bool fits_im2col(const Window& window) {
  return all(32).contains(lower_corner(window) + all(16)) && all(32).contains(upper_corner(window) + all(16)) &&
         all(32).contains(window.span()) && all(8).contains(window.stride - all(1));
}

}  // namespace signet::kernels::cuda
