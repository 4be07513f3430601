// Four outputs of a filter of three taps take twelve products, but six will do (Lavin and Gray, 2016):
//
//   y = A' [(G w) * (B' x)]
//
// Here that is applied along the filter's outermost axis alone, the depth of a clip or the height of a picture. The
// elements of x are then whole planes or lines, the matrices only add those up, and each of the six products is an
// ordinary convolution over the axes that remain. It loses about two bits more than the direct sum does.

#include "kernels/cpu/convolution/winograd.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "kernels/cpu/convolution/tasks.hpp"
#include "kernels/cpu/convolution/vector_kernels.hpp"

namespace signet::kernels::cpu {
namespace {

constexpr int kTaps = 3;
constexpr int kTile = 4;
constexpr int kProducts = kTile + kTaps - 1;
static_assert(kProducts == kMostMixed);

// The matrices evaluate polynomials at these points and at infinity, and interpolate back. These round the least.
constexpr std::array kPoints{1.0, -1.0, 0.0, 0.5, -2.0};

// Row j evaluates a polynomial of `terms` coefficients at point j. With kTile terms, this is A.
constexpr Mixture evaluation(int terms) {
  Mixture matrix{kProducts, terms};
  for (int j = 0; j < std::ssize(kPoints); ++j) {
    double power = 1;
    for (int i = 0; i < terms; ++i, power *= kPoints[j]) matrix.at[j][i] = static_cast<float>(power);
  }
  matrix.at[kProducts - 1][terms - 1] = 1;
  return matrix;
}

// B': row j is the polynomial that is zero at all points but j.
constexpr Mixture interpolation() {
  Mixture matrix{kProducts, kProducts};
  for (int j = 0; j < kProducts; ++j) {
    auto& row = matrix.at[j];
    row[0] = 1;
    for (int other = 0; other < std::ssize(kPoints); ++other) {
      if (other == j) continue;
      for (int i = kProducts - 1; i >= 0; --i) row[i] = (i > 0 ? row[i - 1] : 0) - row[i] * kPoints[other];
    }
  }
  return matrix;
}

// G, which also divides by what those polynomials come to at their own points.
constexpr Mixture for_filters() {
  Mixture matrix = evaluation(kTaps);
  for (int j = 0; j < std::ssize(kPoints); ++j) {
    double value = 1;
    for (const double other : kPoints) value *= other == kPoints[j] ? 1 : kPoints[j] - other;
    for (float& element : matrix.at[j]) element = static_cast<float>(element / value);
  }
  return matrix;
}

constexpr Mixture transposed(const Mixture& matrix) {
  Mixture result{matrix.columns, matrix.rows};
  for (int i = 0; i < matrix.rows; ++i) {
    for (int j = 0; j < matrix.columns; ++j) result.at[j][i] = matrix.at[i][j];
  }
  return result;
}

constexpr Mixture reversed(Mixture matrix) {
  for (auto& row : matrix.at) std::reverse(row, row + matrix.columns);
  return matrix;
}

int Dims::* axis_of(const Window& window) { return window.filter.d > 1 ? &Dims::d : &Dims::h; }

// A tensor as [outer][length][inner][channels], where `length` runs along the axis.
struct Stack {
  Stack(const View& of, int count, Dims size, int Dims::* axis)
      : view(of),
        outer(axis == &Dims::d ? count : count * size.d),
        length(size.*axis),
        inner(axis == &Dims::d ? size.h * size.w : size.w) {}

  int tiles() const { return ceil_div(length, kTile); }
  Index row(Index stack, int along, int pixel) const { return (stack * length + along) * inner + pixel; }

  View view;
  int outer, length, inner;
};

// One dense tensor of [outer][tiles][inner][channels] for each product.
using Parts = std::array<View, kProducts>;

// The tensors of one pass, and the convolution that each of its products is.
class Pass {
 public:
  Pass(Recorder& recorder, const ConvShape& shape, ConvPass pass, const View& input, const View& filters,
       const View& output)
      : axis(axis_of(shape.window)),
        x(input, shape.batch, shape.window.input, axis),
        w(filters, shape.out_channels, shape.window.filter, axis),
        y(output, shape.batch, shape.window.output(), axis),
        padding(shape.window.pad_before.*axis),
        product(shape),
        recorder_(recorder),
        tiles_(pass == ConvPass::kDataGradient ? x.tiles() : y.tiles()) {
    product.batch = x.outer * tiles_;
    Window& window = product.window;
    window.input.d = window.input.*axis = window.filter.*axis = 1;
    window.pad_before.*axis = window.pad_after.*axis = 0;
    xs = take_parts(x, tiles_);
    ws = take_parts(w, 1);
    ys = take_parts(y, tiles_);
  }

  // parts = matrix * the planes from `first` on, for each tile. Planes outside the tensor are zero.
  void spread(const Stack& from, int first, const Mixture& matrix, const Parts& parts) const {
    launch(from, [=, mix = vector_kernels().mix](const Piece& piece, int /*thread*/) {
      Planes in{.pitch = from.view.pitch};
      Planes out{.pitch = from.view.channels};
      for (int i = 0; i < matrix.columns; ++i) {
        const int along = piece.tile * kTile + first + i;
        if (along < 0 || along >= from.length) continue;
        in.at[i] = from.view.as<float>() + from.view.offset(from.row(piece.stack, along, piece.pixels.first), 0);
      }
      for (int j = 0; j < kProducts; ++j) out.at[j] = parts[j].as<float>() + parts[j].offset(piece.part_row, 0);
      mix(matrix, in, out, piece.pixels.count, from.view.channels);
    });
  }

  // The planes of each tile = epilogue(matrix * parts).
  void collect(const Parts& parts, const Mixture& matrix, const Stack& to, const Epilogue& epilogue) const {
    const VectorKernels& simd = vector_kernels();
    const int pitch = round_up(to.view.channels, simd.lanes);
    const PerThread<float> sums(recorder_.scratch(), recorder_.threads(), Index{kTile} * kPiecePixels * pitch);
    launch(to, [=, &simd](const Piece& piece, int thread) {
      Planes in{.pitch = to.view.channels};
      Planes out{.pitch = pitch};
      for (int j = 0; j < kProducts; ++j) in.at[j] = parts[j].as<float>() + parts[j].offset(piece.part_row, 0);
      for (int i = 0; i < matrix.rows; ++i) out.at[i] = sums[thread] + i * kPiecePixels * pitch;
      simd.mix(matrix, in, out, piece.pixels.count, to.view.channels);
      for (int i = 0; i < matrix.rows && piece.tile * kTile + i < to.length; ++i) {
        std::array<Index, kPiecePixels> pixels;
        std::iota(pixels.begin(), pixels.end(), to.row(piece.stack, piece.tile * kTile + i, piece.pixels.first));
        simd.store_pixels({out.at[i], piece.pixels.count, to.view.channels, pitch},
                          {epilogue, to.view, pixels.data(), 0});
      }
    });
  }

  // The products run one after another, so they share their scratch memory.
  template <class MakeCall>
  void multiply(MakeCall call_for) const {
    const Scratch start = recorder_.scratch();
    for (int j = 0; j < kProducts; ++j) {
      recorder_.scratch() = start;
      record_products(recorder_, call_for(j));
    }
  }

  int Dims::* axis;
  Stack x, w, y;
  int padding;
  ConvShape product;
  Parts xs, ws, ys;

 private:
  static constexpr int kPiecePixels = 16;

  struct Piece {
    int stack, tile;
    Range pixels;
    Index part_row;
  };

  Parts take_parts(const Stack& of, int tiles) const {
    const int channels = of.view.channels;
    Parts parts;
    for (View& part : parts) {
      part = {recorder_.scratch().take<float>(Index{of.outer} * tiles * of.inner * channels), DType::kFloat32, channels,
              channels};
    }
    return parts;
  }

  template <class Work>
  void launch(const Stack& over, Work work) const {
    const int tiles = &over == &w ? 1 : tiles_;
    const int inner = over.inner;
    const int pieces = ceil_div(inner, kPiecePixels);
    launch_tasks(recorder_, "conv_winograd_mix", over.outer * tiles * pieces, [=](int task, int thread) {
      const int plane = task / pieces;
      const Range pixels = part_of({0, inner}, task % pieces, pieces);
      work({plane / tiles, plane % tiles, pixels, Index{plane} * inner + pixels.first}, thread);
    });
  }

  Recorder& recorder_;
  int tiles_;
};

}  // namespace

bool suits_winograd(const ConvShape& shape) {
  const Window& window = shape.window;
  const auto axis = axis_of(window);
  const bool whole_planes = axis == &Dims::d || (window.pad_before.d == 0 && window.pad_after.d == 0);
  if (window.filter.*axis != kTaps || window.stride != all(1) || window.dilation.*axis != 1 || !whole_planes ||
      window.pad_before.*axis >= kTaps || window.pad_after.*axis >= kTaps) {
    return false;
  }
  // Each float of the parts is written and read once, which takes about as long as this many operations.
  constexpr double kFlopsPerFloat = 150;
  const int length = window.output().*axis;
  const double growth = static_cast<double>(ceil_div(length, kTile) * kProducts) / length;
  const double floats = growth * shape.output_pixels() * (shape.in_channels + shape.out_channels) +
                        2.0 * kProducts / kTaps * shape.weight_rows() * shape.in_channels;
  return shape.flops() * (1 - growth / kTaps) > kFlopsPerFloat * floats;
}

void record_winograd(Recorder& recorder, const ConvForward& call) {
  const Pass pass(recorder, call.shape, ConvPass::kForward, call.x, call.w, call.y);
  pass.spread(pass.w, 0, for_filters(), pass.ws);
  pass.spread(pass.x, -pass.padding, interpolation(), pass.xs);
  pass.multiply([&](int j) { return ConvForward{pass.product, pass.xs[j], pass.ws[j], pass.ys[j]}; });
  pass.collect(pass.ys, transposed(evaluation(kTile)), pass.y, call.epilogue);
}

// Along the axis, this is the forward pass over dy with the taps reversed.
void record_winograd(Recorder& recorder, const ConvDataGradient& call) {
  const Pass pass(recorder, call.shape, ConvPass::kDataGradient, call.dx, call.w, call.dy);
  pass.spread(pass.w, 0, reversed(for_filters()), pass.ws);
  pass.spread(pass.y, pass.padding - (kTaps - 1), interpolation(), pass.ys);
  pass.multiply([&](int j) { return ConvDataGradient{pass.product, pass.ys[j], pass.ws[j], pass.xs[j]}; });
  pass.collect(pass.xs, transposed(evaluation(kTile)), pass.x, call.epilogue);
}

// dw = G' [(A dy) * (B' x)]. At the point 1, A adds up the planes of dy, so that product has the bias's gradient.
void record_winograd(Recorder& recorder, const ConvWeightGradient& call) {
  static_assert(kPoints[0] == 1);
  const View dw{call.dw, DType::kFloat32, call.shape.in_channels, call.shape.in_channels};
  const Pass pass(recorder, call.shape, ConvPass::kWeightGradient, call.x, dw, call.dy);
  pass.spread(pass.x, -pass.padding, interpolation(), pass.xs);
  pass.spread(pass.y, 0, evaluation(kTile), pass.ys);
  pass.multiply([&](int j) {
    return ConvWeightGradient{pass.product, pass.xs[j], pass.ys[j], pass.ws[j].as<float>(),
                              j == 0 ? call.dbias : nullptr};
  });
  pass.collect(pass.ws, transposed(for_filters()), pass.w, {});
}

}  // namespace signet::kernels::cpu
