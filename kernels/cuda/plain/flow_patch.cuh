// One thread's share of a pass: a patch of 4x4 pixels, whose flow and duals stay in registers.
#pragma once

#include "kernels/cuda/plain/flow_launch.cuh"

namespace signet::kernels::cuda {

inline constexpr int kPatchSide = 4;
static_assert(flow::kColumnMultiple % kPatchSide == 0 && flow::kRowMultiple % kPatchSide == 0,
              "a patch must not reach past a plane's padding");

// What one instruction moves.
template <class T>
struct alignas(16) Four {
  T at[kPatchSide];
};

struct Border {
  Four<float> u, v;

  __device__ flow::Motion operator[](int i) const { return {u.at[i], v.at[i]}; }
};

// A thread's part of shared memory. It is an odd multiple of 16 bytes, which keeps lanes out of each other's banks.
struct PatchMemory {
  Four<float> matches[kPatchSide][kPatchSide];

  // The borders that neighbours read: the x duals of the last column, the y duals of the last row, and the flow of
  // the first column and row.
  Border duals_x, duals_y, first_column, first_row;

  // What is needed only after the iterations waits here, as they use every register.
  struct alignas(16) Destination {
    int pair;
    int corner;  // negative in a halo
    flow::Sides sides;
  } destination;
};
static_assert(sizeof(PatchMemory) % 32 == 16);

class Patch {
 public:
  // Threads go through a tile row by row. After their parts of shared memory comes one whose duals are zero, which
  // stands for a neighbour that is missing.
  __device__ Patch(int column, int row, int tile_columns)
      : memory_(shared_memory<PatchMemory>() + threadIdx.x),
        left_(column > 0 ? memory_ - 1 : missing()),
        above_(row > 0 ? memory_ - tile_columns : missing()),
        below_(threadIdx.x + tile_columns < blockDim.x ? memory_ + tile_columns : missing()) {
    if (threadIdx.x == 0) missing()->duals_x = missing()->duals_y = {};
  }

  __device__ PatchMemory::Destination& destination() const { return memory_->destination; }

  // A patch outside the frame takes a copy of one inside. Nothing of it reaches a result.
  __device__ __forceinline__ void load(const flow::Level& level, flow::Workspace work, flow::Sides sides, int first_x,
                                       int first_y) {
    columns_ = level.width - first_x;
    rows_ = level.height - first_y;
    const int corner = level.at(columns_ > 0 ? first_x : 0, rows_ > 0 ? first_y : 0);
    const auto four = [&]<class T>(const T* plane, int y) {
      return *reinterpret_cast<const Four<T>*>(plane + corner + y * level.pitch());
    };
#pragma unroll
    for (int y = 0; y < kPatchSide; ++y) {
      const Four<float> terms[] = {four(work.match(0), y), four(work.match(1), y), four(work.match(2), y)};
      const Four<float> flows[] = {four(work.flow(sides.flow, 0), y), four(work.flow(sides.flow, 1), y)};
      const Four<flow::StoredDual> stored[] = {four(work.duals(sides.duals, 0), y),
                                               four(work.duals(sides.duals, 1), y)};
#pragma unroll
      for (int x = 0; x < kPatchSide; ++x) {
        const auto match = flow::make_match<FlowMath>(terms[0].at[x], terms[1].at[x], terms[2].at[x]);
        memory_->matches[y][x] = {{match.dx, match.dy, match.offset, match.inverse_square}};
        flow_[y][x] = {flows[0].at[x], flows[1].at[x]};
        duals_[y][x] = flow::from_stored(stored[0].at[x], stored[1].at[x]);
      }
    }
  }

  // All threads of the block call this together. Returns the sum of the squared moves, if it measures them.
  template <bool Measures>
  __device__ __forceinline__ float iterate(flow::Rates rates) {
    memory_->duals_x = border_of([&](int y) { return duals_[y][kPatchSide - 1].x; });
    memory_->duals_y = border_of([&](int x) { return duals_[kPatchSide - 1][x].y; });
    __syncthreads();
    const float moves = descend<Measures>(rates);
    if (columns_ < kPatchSide || rows_ < kPatchSide) repeat_last_pixels();
    memory_->first_column = border_of([&](int y) { return flow_[y][0]; });
    memory_->first_row = border_of([&](int x) { return flow_[0][x]; });
    __syncthreads();
    ascend(rates);
    return moves;
  }

  __device__ __forceinline__ void store(const flow::Level& level, flow::Workspace work, flow::Sides sides,
                                        int corner) const {
#pragma unroll
    for (int y = 0; y < kPatchSide; ++y) {
      const auto store_four = [&]<class T>(T* plane, const auto& pixel) {
        *reinterpret_cast<Four<T>*>(plane + corner + y * level.pitch()) = four_of(pixel);
      };
      const flow::Duals* duals = duals_[y];
      store_four(work.flow(sides.flow, 0), [&](int x) { return flow_[y][x].u; });
      store_four(work.flow(sides.flow, 1), [&](int x) { return flow_[y][x].v; });
      store_four(work.duals(sides.duals, 0), [&](int x) { return flow::to_stored(duals[x].x.u, duals[x].y.u); });
      store_four(work.duals(sides.duals, 1), [&](int x) { return flow::to_stored(duals[x].x.v, duals[x].y.v); });
    }
  }

 private:
  __device__ static PatchMemory* missing() { return shared_memory<PatchMemory>() + blockDim.x; }

  template <class Work>
  __device__ __forceinline__ static void for_each_pixel(const Work& work) {
#pragma unroll
    for (int i = 0; i < kPatchSide * kPatchSide; ++i) work(i % kPatchSide, i / kPatchSide);
  }

  template <class Element>
  __device__ __forceinline__ static auto four_of(const Element& element) -> Four<decltype(element(0))> {
    return {{element(0), element(1), element(2), element(3)}};
  }

  template <class Pixel>
  __device__ __forceinline__ static Border border_of(const Pixel& pixel) {
    return {four_of([&](int i) { return pixel(i).u; }), four_of([&](int i) { return pixel(i).v; })};
  }

  template <bool Measures>
  __device__ __forceinline__ float descend(flow::Rates rates) {
    const Border last_column = left_->duals_x;
    const Border last_row = above_->duals_y;
    float moves = 0;
    for_each_pixel([&](int x, int y) {
      const Four<float> terms = memory_->matches[y][x];
      const flow::Motion left = x > 0 ? duals_[y][x - 1].x : last_column[y];
      const flow::Motion above = y > 0 ? duals_[y - 1][x].y : last_row[x];
      const flow::Motion moved = flow::descend<FlowMath>(
          flow_[y][x], {terms.at[0], terms.at[1], terms.at[2], terms.at[3]}, duals_[y][x], left, above, rates);
      if (Measures && x < columns_ && y < rows_) moves += flow::squared_distance(flow_[y][x], moved);
      flow_[y][x] = moved;
    });
    return moves;
  }

  // Where the frame ends inside the patch, this makes the differences across its edge zero.
  __device__ __forceinline__ void repeat_last_pixels() {
    for_each_pixel([&](int x, int y) {
      if (x > 0 && x == columns_) flow_[y][x] = flow_[y][x - 1];
      if (y > 0 && y == rows_) flow_[y][x] = flow_[y - 1][x];
    });
  }

  __device__ __forceinline__ void ascend(flow::Rates rates) {
    // Where the frame ends with the patch, the last pixels stand in for their neighbours.
    const Border next_column = memory_[1].first_column;
    const Border next_row = below_->first_row;
    const auto either = [](bool first, flow::Motion a, flow::Motion b) {
      return flow::Motion{first ? a.u : b.u, first ? a.v : b.v};
    };
    for_each_pixel([&](int x, int y) {
      const flow::Motion flow = flow_[y][x];
      const auto right = x + 1 < kPatchSide ? flow_[y][x + 1] : either(columns_ > kPatchSide, next_column[y], flow);
      const auto below = y + 1 < kPatchSide ? flow_[y + 1][x] : either(rows_ > kPatchSide, next_row[x], flow);
      duals_[y][x] = flow::ascend<FlowMath>(duals_[y][x], flow, right, below, rates);
    });
  }

  PatchMemory* memory_;
  const PatchMemory *left_, *above_, *below_;
  int columns_ = 0, rows_ = 0;  // from the patch's first pixel to the end of the frame
  flow::Motion flow_[kPatchSide][kPatchSide];
  flow::Duals duals_[kPatchSide][kPatchSide];
};

}  // namespace signet::kernels::cuda
