// Offsets into tensors have 64 bits, but kernels count an axis, a batch's pixels and a layer's weights in an int.
#pragma once

namespace signet {

// Of an axis, of a batch's pixels and of a window's taps. It leaves an int room to be rounded up to a whole tile.
inline constexpr int kMaxCount = 2'000'000'000;
// In the filters of one convolution, or the matrix of one product.
inline constexpr int kMaxWeights = 1 << 30;

}  // namespace signet
