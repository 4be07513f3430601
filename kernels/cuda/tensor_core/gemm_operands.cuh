// Where the pieces of each product's operands lie. row(), column() and term() decode a number once, and left() and
// right() combine two decoded numbers. Rows and columns past the edge may give any piece: their sums are dropped.
#pragma once

#include "kernels/cuda/implicit_gemm.hpp"
#include "kernels/cuda/tensor_core/channels.cuh"
#include "kernels/cuda/tensor_core/pipeline.cuh"

namespace signet::kernels::cuda::tensor_core {

// A position in the source, and its row there. Both are the sum of a patch's part and a tap's part.
struct Offset {
  Dims at;
  int row;
};

__device__ __forceinline__ Offset pin(Offset offset) {
  return {{pinned(offset.at.d), pinned(offset.at.h), pinned(offset.at.w)}, pinned(offset.row)};
}

// A place in a patch.
struct Element {
  Dims tap;
  Offset offset;
  int channel;
};

// The patches, with the channels of each tap rounded up to whole pieces. A step of the reduction may span several
// taps, so few channels waste little.
template <int kPiece>
class PatchPieces {
 public:
  explicit PatchPieces(const Patches& patches)
      : patches_(patches),
        source_(patches.source),
        padded_channels_(round_up(patches.channels.value(), kPiece)),
        elements_(patches.window.taps() * padded_channels_.value()) {}

  SIGNET_HD int pixels() const { return patches_.pixels; }
  SIGNET_HD int elements() const { return elements_; }

  __device__ __forceinline__ Offset origin(int pixel) const {
    const Pixel first = patches_.origin(pixel);
    return offset(first.image, first.at);
  }

  // An element past the last gets a channel past the last, which reads as zero.
  __device__ __forceinline__ Element element(int number) const {
    int tap_number = number;
    const int channel = padded_channels_.split(tap_number);
    const Dims tap = patches_.tap(tap_number);
    return {tap, offset(0, tap * patches_.window.dilation), number < elements_ ? channel : padded_channels_.value()};
  }

  __device__ __forceinline__ Piece piece(Offset origin, Element element, bool patch_exists) const {
    const Dims at = origin.at + element.offset.at;
    const Dims size = patches_.window.input;
    const bool exists = within(at.d, patch_exists ? size.d : 0) && within(at.h, size.h) && within(at.w, size.w);
    return source_.piece<kPiece>(origin.row + element.offset.row, element.channel, exists);
  }

  // Where four elements lie in a patch that has no padding.
  __device__ __forceinline__ Channels<4> unpadded(int number) const {
    int tap = number;
    const int channel = padded_channels_.split(tap);
    return {tap * source_.channels + channel, number < elements_ ? source_.channels - channel : 0};
  }

 private:
  __device__ __forceinline__ Offset offset(int image, Dims at) const {
    const Dims size = patches_.window.input;
    return {at, ((image * size.d + at.d) * size.h + at.h) * size.w + at.w};
  }

  Patches patches_;
  Source source_;
  Divisor padded_channels_;
  int elements_;
};

// The forward pass, or with transposed weights the data gradient.
template <bool kTransposed, int kPieceChannels>
class PixelOperands {
 public:
  static constexpr int kPiece = kPieceChannels;
  static constexpr bool kLeftTransposed = false;
  static constexpr bool kRightTransposed = kTransposed;

  explicit PixelOperands(const PixelProduct& product)
      : product_(product), patches_(product.patches), weights_(product.weights) {}

  SIGNET_HD const Destination& result() const { return product_.result; }
  int columns() const { return result().columns; }
  int terms() const { return patches_.elements(); }

  __device__ Offset row(int number) const { return pin(patches_.origin(min(number, result().rows - 1))); }
  __device__ int column(int number) const { return pinned(kTransposed ? number : min(number, result().columns - 1)); }
  __device__ Element term(int number) const { return patches_.element(number); }

  __device__ Piece left(Offset origin, Element term) const { return patches_.piece(origin, term, true); }

  __device__ Piece right(int column, Element term) const {
    const int row = (kTransposed ? term.channel : column) * product_.weight_taps + product_.weight_tap(term.tap);
    if (!kTransposed) return weights_.piece<kPiece>(row, term.channel, true);
    return weights_.piece<kPiece>(row, column, term.channel < product_.patches.channels.value());
  }

  __device__ Channels<4> result_columns(int column) const { return {column, result().columns - column}; }

 private:
  PixelProduct product_;
  PatchPieces<kPiece> patches_;
  Source weights_;
};

template <int kPieceChannels>
class WeightOperands {
 public:
  static constexpr int kPiece = kPieceChannels;
  static constexpr bool kLeftTransposed = true;
  static constexpr bool kRightTransposed = true;

  struct Term {
    int pixel;
    Offset origin;
    bool exists;
  };

  explicit WeightOperands(const WeightProduct& product)
      : result_(product.result), patches_(product.patches), dy_(product.dy) {}

  SIGNET_HD const Destination& result() const { return result_; }
  int columns() const { return patches_.elements(); }
  int terms() const { return patches_.pixels(); }

  __device__ int row(int number) const { return number; }
  __device__ Element column(int number) const {
    const Element element = patches_.element(number);
    return {.offset = pin(element.offset), .channel = pinned(element.channel)};
  }
  __device__ Term term(int number) const { return {number, patches_.origin(number), number < patches_.pixels()}; }

  __device__ Piece left(int filter, Term term) const { return dy_.piece<kPiece>(term.pixel, filter, term.exists); }
  __device__ Piece right(Element column, Term term) const { return patches_.piece(term.origin, column, term.exists); }

  __device__ Channels<4> result_columns(int column) const { return patches_.unpadded(column); }

 private:
  Destination result_;
  PatchPieces<kPiece> patches_;
  Source dy_;
};

}  // namespace signet::kernels::cuda::tensor_core
