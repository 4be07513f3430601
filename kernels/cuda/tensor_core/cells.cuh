// The cells of `quads.hpp`: copying them into shared memory, and loading fragments from them.
//
// Each kind of cell takes an odd multiple of 16 bytes, so the eight neighbours that ldmatrix reads cover all the banks.
#pragma once

#include <cstdint>

#include "kernels/cuda/tensor_core/fragments.cuh"
#include "kernels/cuda/tensor_core/pipeline.cuh"
#include "kernels/cuda/tensor_core/quads.hpp"
#include "kernels/pool.hpp"

namespace signet::kernels::cuda::tensor_core {

// A batch of pictures. The planes of a volume count as pictures too.
struct Pictures {
  // The row of a view that holds a pixel.
  __device__ int row(int image, int h, int w) const { return (image * height + h) * width + w; }
  __device__ bool contains(int h, int w) const { return within(h, height) && within(w, width); }

  int height, width;
  int top = 0, left = 0;  // the pixel at which the first quad or cell starts
};

struct Input {
  Source source;
  Pictures pictures;
  const std::uint8_t* winners = nullptr;  // of a pooled gradient
};

inline Input padded_input(const View& x, const Window& window) {
  return {Source(x), {window.input.h, window.input.w, -window.pad_before.h, -window.pad_before.w}};
}

// A thread's way down a column of pixels, which may start and end outside the picture.
template <int kChannels>
class ColumnWalk {
 public:
  __device__ __forceinline__ ColumnWalk(const Input& from, int image, int h, int w, int channel)
      : from_(from),
        h_(h),
        piece_(from.source.piece<kChannels>(from.pictures.row(image, h, w), channel, within(w, from.pictures.width))) {}

  __device__ __forceinline__ int bytes() const { return within(h_, from_.pictures.height) ? piece_.bytes : 0; }
  __device__ __forceinline__ void copy(std::uint32_t to) const { copy_async<2 * kChannels>(to, piece_.first, bytes()); }

  __device__ __forceinline__ void descend(int pixels) {
    h_ += pixels;
    piece_.first += Index{pixels * from_.pictures.width} * from_.source.pitch_bytes;
  }

 private:
  const Input& from_;
  int h_;
  Piece piece_;
};

// The cells of a tile, and kHalo more rows and columns of them.
template <class Cells, int kHalo>
class CellGrid {
 public:
  explicit CellGrid(TileSize size)
      : rows_(size.rows + kHalo),
        columns_(size.columns + kHalo),
        rows_at_once_(kNarrowThreads / (columns_ * Cells::kPieces)),
        row_threads_(columns_ * Cells::kPieces),
        row_bytes_(columns_ * Cells::kBytes),
        // Without a halo, the last strip reads on past the tile.
        bytes_(kHalo == 0 ? round_up(size.quads(), kStrip) * Cells::kBytes : rows_ * row_bytes_) {}

  SIGNET_HD int bytes() const { return bytes_; }

  // Each thread keeps to one piece of one column of cells.
  __device__ __forceinline__ void fill(std::uint32_t grid, const Input& from, Quad corner, int channel) const {
    int row = static_cast<int>(threadIdx.x);
    const auto place = static_cast<unsigned>(row_threads_.split(row));
    if (row >= rows_at_once_) return;
    const int column = static_cast<int>(place / Cells::kPieces);
    const int piece = static_cast<int>(place % Cells::kPieces);
    typename Cells::Copier copier(from, {corner.image, corner.row + row, corner.column + column}, piece, channel);
    const std::uint32_t end = grid + step(rows_, 0);
#pragma unroll 1
    for (std::uint32_t cell = grid + step(row, column); cell < end; cell += step(rows_at_once_, 0)) {
      copier.copy_and_descend(cell, rows_at_once_);
    }
  }

  // The cell at which a quad of the tile starts. With a halo, quads past the end of the tile repeat the last.
  __device__ __forceinline__ std::uint32_t cell(std::uint32_t grid, const Tiling& tiling, int quad) const {
    if (kHalo == 0) return grid + quad * Cells::kBytes;
    const int inside = min(quad, tiling.size.quads() - 1);
    return grid + (inside + tiling.columns.quotient(inside) * kHalo) * Cells::kBytes;
  }

  // From a cell to one that lies so many down and across.
  __device__ __forceinline__ int step(int down, int across) const { return down * row_bytes_ + across * Cells::kBytes; }

 private:
  int rows_, columns_;
  int rows_at_once_;
  Divisor row_threads_;
  int row_bytes_, bytes_;
};

// Cells of four pixels of kChannels channels: 16, or the 4 of a photo.
//
// With 16 channels, a fragment is one pixel of the patch, and a row of the filter is three terms, its taps. With 4,
// a fragment is a whole row of the patch, and a row of the filter is two terms: its three taps and then zeros for a
// quad's left pixel, and zeros first for its right one. That takes a third of the products that padding to 16 would.
template <int kCellChannels>
struct PixelCells {
  static constexpr int kChannels = kCellChannels;
  static constexpr bool kWholeRows = kChannels == 4;
  static constexpr int kPatchColumns = kWholeRows ? 1 : 4;
  static constexpr int kRowTerms = kWholeRows ? 2 : 3;

  // The term of a row of the filter that joins a column of fragments to a column of the quad. There may be no such.
  static constexpr SIGNET_HD int term(int patch_column, int quad_column) {
    return kWholeRows ? quad_column : patch_column - quad_column;
  }

  static constexpr int kPieceChannels = kWholeRows ? 4 : 8;
  static constexpr int kPixelPieces = kChannels / kPieceChannels;
  static constexpr int kPieces = 4 * kPixelPieces;
  static constexpr int kBytes = 4 * 2 * kChannels + 16;
  static constexpr int kPatchHalo = 1;
  static constexpr int kPatchStart = 0;

  class Copier {
   public:
    __device__ __forceinline__ Copier(const Input& from, Quad cell, int piece, int channel)
        : walk_(from, cell.image, from.pictures.top + 2 * cell.row + piece / kPixelPieces / 2,
                from.pictures.left + 2 * cell.column + piece / kPixelPieces % 2,
                channel + piece % kPixelPieces * kPieceChannels),
          piece_(piece) {}

    __device__ __forceinline__ void copy_and_descend(std::uint32_t cell, int cells) {
      walk_.copy(cell + piece_ * 2 * kPieceChannels);
      walk_.descend(2 * cells);
    }

   private:
    ColumnWalk<kPieceChannels> walk_;
    int piece_;
  };

  // The fragments of one strip, with a line for each quad.
  template <Side kSide, bool kTransposed, int kHalo>
  class Strip {
   public:
    using Grid = CellGrid<PixelCells, kHalo>;

    __device__ __forceinline__ Strip(const Grid& grid, std::uint32_t cells, const Tiling& tiling, int first_quad)
        : grid_(grid),
          half_line_(grid.cell(cells, tiling, first_quad + Loader::line()) +
                     Loader::half() * (kWholeRows ? kBytes : 16)) {}

    // Of the pixel that lies so far down and across from the start of each quad's cell.
    __device__ __forceinline__ Fragment fragment(int down, int across) const {
      return Loader::load(half_line_ + grid_.step(down / 2, across / 2) + (down % 2 * 2 + across % 2) * 2 * kChannels);
    }

   private:
    using Loader = FragmentLoader<kSide, kTransposed>;

    const Grid& grid_;
    std::uint32_t half_line_;
  };
};

// Cells that stand for four pixels of the gradient before pooling: 16 channels of one pooled pixel, and their winners.
// The gradient is spread to the winning pixels only once it is in registers.
struct PooledCells : PixelCells<16> {
  static constexpr int kPieces = 2;
  static constexpr int kWinnersOffset = 2 * kChannels;
  static constexpr int kBytes = kWinnersOffset + kChannels;
  // A patch starts at the last pixel of a cell, and so touches 3x3 of them.
  static constexpr int kPatchHalo = 2;
  static constexpr int kPatchStart = 1;

  class Copier {
   public:
    __device__ __forceinline__ Copier(const Input& from, Quad cell, int piece, int channel)
        : Copier(from, cell.image, from.pictures.top + cell.row, from.pictures.left + cell.column, piece,
                 channel + 8 * piece) {}

    __device__ __forceinline__ void copy_and_descend(std::uint32_t cell, int cells) {
      walk_.copy(cell + 16 * piece_);
      copy_async<8>(cell + kWinnersOffset + 8 * piece_, winners_, walk_.bytes() > 0 ? 8 : 0);
      walk_.descend(cells);
      winners_ += Index{cells} * row_winners_;
    }

   private:
    __device__ __forceinline__ Copier(const Input& from, int image, int h, int w, int piece, int channel)
        : walk_(from, image, h, w, channel),
          winners_(from.winners + channel + Index{from.pictures.row(image, h, w)} * from.source.channels),
          row_winners_(from.pictures.width * from.source.channels),
          piece_(piece) {}

    ColumnWalk<8> walk_;
    const std::uint8_t* winners_;
    int row_winners_;
    int piece_;
  };

  template <Side kSide, bool kTransposed, int kHalo>
  class Strip {
   public:
    static_assert(kSide == Side::kLeft && (!kTransposed || kHalo == 0));
    using Grid = CellGrid<PooledCells, kHalo>;

    __device__ __forceinline__ Strip(const Grid& grid, std::uint32_t cells, const Tiling& tiling, int first_quad)
        : grid_(grid), half_line_(grid.cell(cells, tiling, first_quad + Loader::line()) + Loader::half() * 16) {
      const int row = lane_number() / 4;
      const int term = lane_number() % 4 * 2;
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const std::uint32_t cell = grid.cell(cells, tiling, first_quad + 8 * i + (kTransposed ? term : row));
        own_winners_[i] = cell + kWinnersOffset + (kTransposed ? row : term);
      }
    }

    // The arguments are known when compiling, so the cache of cells is registers, and its flags vanish.
    __device__ __forceinline__ Fragment fragment(int down, int across) {
      Cell& cell = cells_[down / 2][across / 2];
      if (!cell.loaded) cell = load(grid_.step(down / 2, across / 2));
      return won_by(cell, down % 2 * 2 + across % 2);
    }

   private:
    using Loader = FragmentLoader<kSide, kTransposed>;

    struct Cell {
      Fragment gradient;
      std::uint32_t winners[2];  // a byte for each element of the fragment, in the same order
      bool loaded;
    };

    __device__ __forceinline__ Cell load(int step) const {
      Cell cell{Loader::load(half_line_ + step), {}, true};
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        if constexpr (kTransposed) {
          const auto byte = [&](int at) -> std::uint32_t {
            return load_shared<std::uint8_t>(own_winners_[i] + step + at);
          };
          cell.winners[i] = byte(0) + (byte(kBytes) << 8) + (byte(8) << 16) + (byte(kBytes + 8) << 24);
        } else {
          const auto two = [&](int row) { return load_shared<std::uint16_t>(own_winners_[row] + step + 8 * i); };
          cell.winners[i] = permute_bytes(two(0), two(1), 0x5410);
        }
      }
      return cell;
    }

    // Keeps the elements whose winner is `tap`, and clears the rest.
    static __device__ __forceinline__ Fragment won_by(const Cell& cell, int tap) {
      static_assert(kNoWinner >= 128);
      Fragment kept;
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        // Four winners are tested at once, each in the top bit of its byte, which then grows into a 16-bit mask.
        const std::uint32_t odd_column = cell.winners[i] << 7;
        const std::uint32_t odd_row = cell.winners[i] << 6;
        const std::uint32_t won =
            (tap % 2 == 1 ? odd_column : ~odd_column) & (tap / 2 == 1 ? odd_row : ~odd_row) & ~cell.winners[i];
        kept.pairs[2 * i] = cell.gradient.pairs[2 * i] & permute_bytes(won, 0, 0x9988);
        kept.pairs[2 * i + 1] = cell.gradient.pairs[2 * i + 1] & permute_bytes(won, 0, 0xBBAA);
      }
      return kept;
    }

    const Grid& grid_;
    std::uint32_t half_line_;
    std::uint32_t own_winners_[2];
    Cell cells_[kHalo + 1][kHalo + 1] = {};
  };
};

}  // namespace signet::kernels::cuda::tensor_core
