#include "kernels/cpu/convolution/vector_kernels.hpp"

#define HWY_TARGET_INCLUDE "kernels/cpu/convolution/vector_kernels.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/convolution/tile_inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace signet::kernels::cpu::HWY_NAMESPACE {
namespace {

template <int kVectors>
HWY_INLINE void add_products(const Gathered& a, int first_row, const Panel& b, Tile<kVectors>& tile) {
  const float* rows[kTileRows];
#pragma GCC unroll 8
  for (int i = 0; i < kTileRows; ++i) rows[i] = a.data + a.rows[first_row + i];
  for (Index k = 0; k < b.rows; ++k) tile.add_outer_product(rows, a.columns[k], b.data + k * tile.kPitch);
}

template <int kVectors>
void multiply_tiles(const Gathered& a, const Panel& b, const Panel& sums, bool accumulate, Lookaheads& ahead) {
  for (int first = 0; first < sums.rows; first += kTileRows) {
    for (Lookahead& stream : ahead) stream.fetch_share();
    float* stored = sums.row(first);
    Tile<kVectors> tile(accumulate ? stored : nullptr);
    add_products(a, first, b, tile);
    tile.store(stored);
  }
}

void multiply(const Gathered& a, const Panel& b, const Panel& sums, bool accumulate, Lookaheads& ahead) {
  constexpr decltype(&multiply) kByWidth[kMostTileVectors] = {multiply_tiles<1>, multiply_tiles<2>, multiply_tiles<3>};
  kByWidth[b.pitch / kLanes - 1](a, b, sums, accumulate, ahead);
}

void pack_rows(const float* from, const Index* offsets, Panel to) {
  for (int i = 0; i < to.rows; ++i) {
    for (int j = 0; j < to.columns; j += kLanes) {
      const float* source = from + offsets[i] + j;
      // The next panel's columns follow these, in more rows than the processor's own prefetcher can track.
      __builtin_prefetch(source + kMostTileVectors * kLanes, 0, 2);
      hn::Store(load_first(kFloats, source, to.columns - j), kFloats, to.row(i) + j);
    }
  }
}

// Sorting all elements into even and odd ones rotates the bits of their index by one; log2(kLanes) such rounds swap
// the row's bits with the column's.
HWY_INLINE void transpose_registers([[maybe_unused]] Vector (&square)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (int round = 1; round < kLanes; round *= 2) {
    Vector sorted[kLanes];
    for (int i = 0; i < kLanes / 2; ++i) {
      sorted[i] = hn::ConcatEven(kFloats, square[2 * i + 1], square[2 * i]);
      sorted[i + kLanes / 2] = hn::ConcatOdd(kFloats, square[2 * i + 1], square[2 * i]);
    }
    for (int i = 0; i < kLanes; ++i) square[i] = sorted[i];
  }
#endif
}

HWY_INLINE void transpose_square(const float* from, Index pitch, Panel to) {
  Vector square[kLanes];
#pragma GCC unroll 16
  for (int j = 0; j < kLanes; ++j) {
    square[j] = j < to.columns ? load_first(kFloats, from + j * pitch, to.rows) : hn::Zero(kFloats);
  }
  transpose_registers(square);
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) {
    if (i < to.rows) store_first(square[i], kFloats, to.row(i), to.columns);
  }
}

// Walks along the side that has the long pitch, as that is the one in main memory.
void transpose(const float* from, Index pitch, Panel to) {
  const int rows = ceil_div(to.rows, kLanes);
  const int columns = ceil_div(to.columns, kLanes);
  const bool along_from = pitch > to.pitch;
  for (int outer = 0; outer < (along_from ? columns : rows); ++outer) {
    for (int inner = 0; inner < (along_from ? rows : columns); ++inner) {
      const int i = (along_from ? inner : outer) * kLanes;
      const int j = (along_from ? outer : inner) * kLanes;
      transpose_square(from + j * pitch + i, pitch, {to.row(i) + j, to.rows - i, to.columns - j, to.pitch});
    }
  }
}

void sum_columns(Panel from, float* totals) {
  for (int j = 0; j < from.columns; j += kLanes) {
    Vector sum = hn::Zero(kFloats);
    for (int i = 0; i < from.rows; ++i) sum = hn::Add(sum, hn::Load(kFloats, from.row(i) + j));
    store_first(hn::Add(sum, load_first(kFloats, totals + j, from.columns - j)), kFloats, totals + j, from.columns - j);
  }
}

void store_pixels(const Panel& panel, const Destination& destination) {
  const auto [epilogue, result, pixels, channel] = destination;
  const VectorActivation activation(epilogue.activation);
  const VectorActivation gate_activation(epilogue.gate_activation);
  const Panel sums = panel;  // copies, which the stores cannot be thought to change
  const View gate = epilogue.gate;
  const Residual residual = epilogue.residual;
  const View to = result;
  for (int j = 0; j < sums.columns; j += kLanes) {
    const int count = sums.columns - j;
    const Vector bias = load_bias(epilogue, channel + j, count);
    for (int i = 0; i < sums.rows; ++i) {
      const Vector x = hn::Add(hn::Load(kFloats, sums.row(i) + j), bias);
      Vector y = activation(x);
      if (residual) {
        const View& view = residual.view;
        const Vector addend = load_first(kFloats, view.as<float>() + view.offset(pixels[i], channel + j), count);
        y = residual.before_activation ? activation(hn::Add(x, addend)) : hn::Add(y, addend);
      }
      if (gate) {
        const Vector below = load_first(kFloats, gate.as<float>() + gate.offset(pixels[i], channel + j), count);
        y = gate_activation.gradient(y, below);
      }
      store_first(y, kFloats, to.as<float>() + to.offset(pixels[i], channel + j), count);
    }
  }
}

// Stores straight from the registers, so that waiting for one tile's lines overlaps the products of the next.
template <int kVectors>
void multiply_and_store_tiles(const Gathered& a, const Panel& b, int rows, const Destination& to, Lookaheads& ahead) {
  for (int first = 0; first < rows; first += kTileRows) {
    for (Lookahead& stream : ahead) stream.fetch_share();
    Tile<kVectors> tile(nullptr);
    add_products(a, first, b, tile);
    const VectorActivation activation(to.epilogue.activation);
    Vector bias[kVectors];
    for (int v = 0; v < kVectors; ++v) bias[v] = load_bias(to.epilogue, to.channel + v * kLanes, kLanes);
#pragma GCC unroll 8
    for (int i = 0; i < kTileRows; ++i) {
      if (first + i >= rows) break;
      float* row = to.result.as<float>() + to.result.offset(to.pixels[first + i], to.channel);
      for (int v = 0; v < kVectors; ++v)
        hn::StoreU(activation(hn::Add(tile.sums[i][v], bias[v])), kFloats, row + v * kLanes);
    }
  }
}

void multiply_and_store(const Gathered& a, const Panel& b, const Panel& sums, const Destination& to,
                        Lookaheads& ahead) {
  constexpr std::array kByWidth{multiply_and_store_tiles<1>, multiply_and_store_tiles<2>, multiply_and_store_tiles<3>};
  if (b.columns == b.pitch && !to.epilogue.gate && !to.epilogue.residual) {
    return kByWidth[b.pitch / kLanes - 1](a, b, sums.rows, to, ahead);
  }
  multiply(a, b, sums, false, ahead);
  store_pixels(sums, to);
}

void store_pooled(const Panel& panel, const ConvForward& call, Index pixel, int channel) {
  const hn::RebindToSigned<Floats> integers;
  const hn::Rebind<std::uint8_t, Floats> bytes;
  const Panel sums = panel;
  const View y = call.y;
  std::uint8_t* winners = call.winners;
  for (int j = 0; j < sums.columns; j += kLanes) {
    const int count = sums.columns - j;
    const Vector bias = load_bias(call.epilogue, channel + j, count);
    for (int i = 0; i < sums.rows / 4; ++i) {
      Vector best = hn::Zero(kFloats);
      auto winner = hn::Set(integers, kNoWinner);
      for (int tap = 0; tap < 4; ++tap) {
        const Vector value = hn::Add(hn::Load(kFloats, sums.row(4 * i + tap) + j), bias);
        const auto wins = hn::Gt(value, best);
        best = hn::IfThenElse(hn::Or(wins, hn::IsNaN(value)), value, best);
        winner = hn::IfThenElse(hn::RebindMask(integers, wins), hn::Set(integers, tap), winner);
      }
      store_first(best, kFloats, y.as<float>() + y.offset(pixel + i, channel + j), count);
      if (winners == nullptr) continue;
      store_first(hn::DemoteTo(bytes, winner), bytes, winners + (pixel + i) * y.channels + channel + j, count);
    }
  }
}

// Several rows at once share the loads of x, and keep several streams from memory going.
void dot_rows(const float* x, const float* w, Index pitch, int length, int count, float* sums) {
  constexpr int kRows = 4;
  for (int first = 0; first < count; first += kRows) {
    const float* rows[kRows];
    Vector dots[kRows];
    for (int i = 0; i < kRows; ++i) {
      rows[i] = w + std::min(first + i, count - 1) * pitch;
      dots[i] = hn::Zero(kFloats);
    }
    for (int k = 0; k < length; k += kLanes) {
      const Vector factor = load_first(kFloats, x + k, length - k);
      for (int i = 0; i < kRows; ++i) {
        dots[i] = hn::MulAdd(factor, load_first(kFloats, rows[i] + k, length - k), dots[i]);
      }
    }
    for (int i = 0; i < kRows; ++i) {
      if (first + i < count) sums[first + i] = hn::GetLane(hn::SumOfLanes(kFloats, dots[i]));
    }
  }
}

void mix(const Mixture& matrix, const Planes& in, const Planes& out, int rows, int columns) {
  const Planes from = in;  // a copy, which the stores cannot be thought to change
  for (Index row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; column += kLanes) {
      Vector terms[kMostMixed];
      for (int j = 0; j < kMostMixed; ++j) {
        terms[j] = from.at[j] == nullptr
                       ? hn::Zero(kFloats)
                       : load_first(kFloats, from.at[j] + row * from.pitch + column, columns - column);
      }
      for (int i = 0; i < matrix.rows; ++i) {
        Vector sum = hn::Zero(kFloats);
        for (int j = 0; j < kMostMixed; ++j) sum = hn::MulAdd(hn::Set(kFloats, matrix.at[i][j]), terms[j], sum);
        store_first(sum, kFloats, out.at[i] + row * out.pitch + column, columns - column);
      }
    }
  }
}

// One vector of channels for a few pixels, which share the loads of the weights.
template <int kPixels>
HWY_INLINE void filter_vector(std::span<const FilterTap> taps, Index start, Index step, int column, int count,
                              Vector bias, const VectorActivation& activation, float* to, Index pitch) {
  Vector sums[kPixels];
  for (Vector& sum : sums) sum = bias;
  for (const FilterTap& tap : taps) {
    const Vector weights = load_first(kFloats, tap.weights + column, count);
    for (int i = 0; i < kPixels; ++i) {
      sums[i] = hn::MulAdd(weights, load_first(kFloats, tap.pixel + start + column + i * step, count), sums[i]);
    }
  }
  for (int i = 0; i < kPixels; ++i) hn::Store(activation(sums[i]), kFloats, to + i * pitch + column);
}

// Does as many whole groups of pixels as there are from row `first` on, and returns the row after them.
template <int kPixels>
int filter_groups(std::span<const FilterTap> taps, Index step, const Epilogue& epilogue, Panel to, int first) {
  const VectorActivation activation(epilogue.activation);
  for (; first + kPixels <= to.rows; first += kPixels) {
    int j = 0;
    for (; j + kLanes <= to.columns; j += kLanes) {
      filter_vector<kPixels>(taps, first * step, step, j, kLanes, load_bias(epilogue, j, kLanes), activation,
                             to.row(first), to.pitch);
    }
    if (const int rest = to.columns - j; rest > 0) {
      filter_vector<kPixels>(taps, first * step, step, j, rest, load_bias(epilogue, j, rest), activation, to.row(first),
                             to.pitch);
    }
  }
  return first;
}

void filter(std::span<const FilterTap> taps, Index step, const Epilogue& epilogue, Panel to) {
  filter_groups<1>(taps, step, epilogue, to, filter_groups<6>(taps, step, epilogue, to, 0));
}

}  // namespace

const VectorKernels* kernel_table() {
  static constexpr VectorKernels kTable{kLanes,       kTileRows,   multiply,     pack_rows,
                                        transpose,    sum_columns, store_pixels, multiply_and_store,
                                        store_pooled, dot_rows,    mix,          filter};
  return &kTable;
}

}  // namespace signet::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace signet::kernels::cpu {

HWY_EXPORT(kernel_table);

const VectorKernels& vector_kernels() { return *HWY_DYNAMIC_DISPATCH(kernel_table)(); }

}  // namespace signet::kernels::cpu
#endif
