// A pass of TV-L1: several iterations for one trip to memory.
//
// A thread keeps the flow and the duals of a patch of 4x4 pixels in registers. A block's patches form a tile, and
// trade their borders through shared memory twice in each iteration. A tile knows nothing of what lies around it,
// which spoils one more pixel from its edge with each iteration. So tiles overlap by a halo, which is not stored.

#include <algorithm>
#include <climits>

#include "kernels/cuda/plain/flow_patch.cuh"

namespace signet::kernels::cuda {
namespace {

using namespace flow;

// Two blocks share a multiprocessor that has the shared memory for them, so that one computes while the other waits for
// memory. With more threads, a patch would no longer fit in its thread's share.
constexpr int kMostThreads = 192;
constexpr int kThreadsPerMultiprocessor = 2 * kMostThreads;
constexpr int kBytesPerThread = sizeof(PatchMemory);

// How tiles cover one axis of a level, counted in patches. The edges of the frame need no halo.
struct Axis {
  int patches, tile, halo;

  SIGNET_HD int stride() const { return tile - 2 * halo; }
  int tiles() const { return patches <= tile ? 1 : ceil_div(patches - 2 * halo, stride()); }

  // Whether the tile that starts at patch `first` stores its patch number `place`.
  __device__ bool owns(int first, int place) const {
    const int begin = first == 0 ? 0 : halo;
    const int end = first + tile >= patches ? patches - first : tile - halo;
    return static_cast<unsigned>(place - begin) < static_cast<unsigned>(end - begin);  // without a branch
  }
};

struct Pass {
  FlowLaunch launch;
  Rates rates;
  Axis across, down;
  Divisor tile_width, tiles_across, tiles_per_pair;
  float inverse_threshold;
};

__global__ void __launch_bounds__(kMostThreads, 2) flow_pass(const __grid_constant__ Pass pass) {
  const FlowLaunch& launch = pass.launch;
  const Level& level = launch.step.level;
  launch.pass_progress_on();
  auto row = static_cast<int>(threadIdx.x);
  const int column = pass.tile_width.split(row);
  Patch patch(column, row, pass.across.tile);

  const int tiles = launch.call.pairs * pass.tiles_per_pair.value();
  for (auto tile = static_cast<int>(blockIdx.x); tile < tiles; tile += static_cast<int>(gridDim.x)) {
    int turn = tile;
    int tile_row = pass.tiles_per_pair.split(turn);
    const int pair = launch.pair_at(turn);
    if (launch.skips(pair)) continue;
    const int first_column = pass.tiles_across.split(tile_row) * pass.across.stride();
    const int first_row = tile_row * pass.down.stride();
    const bool owned = pass.across.owns(first_column, column) && pass.down.owns(first_row, row);

    const int x = (first_column + column) * kPatchSide;
    const int y = (first_row + row) * kPatchSide;
    const Sides sides = launch.before[pair].sides;
    patch.destination() = {pair, owned ? level.at(x, y) : -1, launch.step.sides_after(sides)};

    patch.load(level, launch.workspaces[pair], sides, x, y);
#pragma unroll 1
    for (int i = 1; i < launch.step.iterations; ++i) patch.iterate<false>(pass.rates);
    const float moves = patch.iterate<true>(pass.rates);

    const PatchMemory::Destination to = patch.destination();
    if (to.corner >= 0) patch.store(level, launch.workspaces[to.pair], to.sides, to.corner);
    const float share = fminf(warp_sum(to.corner >= 0 ? moves : 0) * pass.inverse_threshold, 1);
    if (threadIdx.x % kWarpSize == 0) {
      atomicAdd(&launch.after[to.pair].moves, static_cast<unsigned long long>(share * FlowProgress::kThreshold));
    }
  }
}

int threads_of(const Axis& across, const Axis& down) { return round_up(across.tile * down.tile, kWarpSize); }

// Of all tiles that fit in a block, the one that covers the level with the fewest threads.
std::pair<Axis, Axis> choose_tile(const Level& level, int halo, int most_threads) {
  std::pair<Axis, Axis> best;
  Index least = LLONG_MAX;
  for (Axis across{ceil_div(level.width, kPatchSide), 2 * halo + 1, halo}; across.tile <= most_threads; ++across.tile) {
    for (Axis down{ceil_div(level.height, kPatchSide), 2 * halo + 1, halo}; threads_of(across, down) <= most_threads;
         ++down.tile) {
      const Index threads = Index{across.tiles()} * down.tiles() * threads_of(across, down);
      if (threads > least) continue;  // a tie goes to the wider tile, whose loads are longer
      least = threads;
      best = {across, down};
    }
  }
  return best;
}

}  // namespace

void record_flow_pass(Recorder& recorder, const FlowLaunch& launch) {
  const Card& card = recorder.card();
  const Level& level = launch.step.level;
  const int most_threads = std::min(kMostThreads, card.shared_bytes / kBytesPerThread - 1);
  const auto [across, down] = choose_tile(level, ceil_div(launch.step.iterations, kPatchSide), most_threads);
  const int threads = threads_of(across, down);
  const int tiles = across.tiles() * down.tiles();
  const int blocks = std::min(launch.call.pairs * tiles, card.multiprocessors * (kThreadsPerMultiprocessor / threads));
  recorder.launch("flow_pass", flow_pass, {blocks, threads, (threads + 1) * kBytesPerThread},
                  Pass{launch, Rates(launch.call.settings), across, down, Divisor(across.tile), Divisor(across.tiles()),
                       Divisor(tiles), 1 / settling_threshold(level, launch.call.settings)});
}

}  // namespace signet::kernels::cuda
