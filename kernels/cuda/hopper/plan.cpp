#include "kernels/cuda/hopper/plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace signet::kernels::cuda::hopper {
namespace {

// A rough H100, in cycles of one multiprocessor while all are busy. Only the ranking that these give matters.
constexpr double kProductsPerCycle = 2048;
constexpr double kLoadBytesPerCycle = 48;  // from L2
constexpr double kStoreBytesPerCycle = 24;
constexpr double kTileCycles = 800;  // to drain the multiplications and start them again
constexpr double kLaunchCycles = 4000;

constexpr int kMostWavesWhenSplit = 4;

double cycles(const Card& card, const Plan& plan, int rows, int columns, DType result) {
  // What lies past the edge is multiplied, but neither loaded nor stored.
  const double real_rows = static_cast<double>(rows) / plan.row_tiles.value();
  const double real_columns = static_cast<double>(columns) / plan.column_tiles.value();
  const double step = std::max(plan.shape.rows * plan.shape.columns * kChunk / kProductsPerCycle,
                               (real_rows + real_columns) * kChunk * sizeof(Bfloat16) / kLoadBytesPerCycle);
  const bool split = plan.split.parts > 1;
  const double store = real_rows * real_columns * bytes_of(split ? DType::kFloat32 : result) / kStoreBytesPerCycle;
  const double product = ceil_div(plan.tiles, plan.blocks) * (plan.split.steps * step + store + kTileCycles);
  const double sum_of_parts = kLaunchCycles + store * plan.tiles / card.multiprocessors;
  return split ? product + sum_of_parts : product;
}

}  // namespace

std::string Plan::name(const std::string& pass) const {
  return fmt::format("hopper_{}_{}x{}", pass, shape.rows, shape.columns);
}

Plan choose_plan(const Card& card, int rows, int columns, int steps, DType result) {
  Plan best{};
  double least = std::numeric_limits<double>::infinity();
  for (int number = 0; number < std::ssize(kTileShapes); ++number) {
    const TileShape shape = kTileShapes[number];
    const Divisor row_tiles(static_cast<int>(ceil_div(Index{rows}, shape.rows)));
    const Divisor column_tiles(ceil_div(columns, shape.columns));
    const int whole_tiles = row_tiles.value() * column_tiles.value();
    const int most_parts = std::clamp(kMostWavesWhenSplit * card.multiprocessors / whole_tiles, 1, steps);
    for (int parts = 1; parts <= most_parts; ++parts) {
      const Split split = split_into(parts, steps);
      const int tiles = whole_tiles * split.parts;
      const Plan plan{number, shape, row_tiles, column_tiles,
                      steps,  split, tiles,     std::min(tiles, card.multiprocessors)};
      if (const double cost = cycles(card, plan, rows, columns, result); cost < least) {
        best = plan;
        least = cost;
      }
    }
  }
  return best;
}

}  // namespace signet::kernels::cuda::hopper
