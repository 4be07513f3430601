// One tiled matrix product serves all three passes. A block computes 64 x 64 sums, 8 x 4 in each thread's registers.
// It walks the reduction 16 at a time through shared memory, and loads the next 16 while it multiplies.

#include "kernels/cuda/plain/convolution.hpp"

#include <string>

#include "kernels/cuda/kernel.cuh"
#include "kernels/cuda/split_sum.hpp"

namespace signet::kernels::cuda::plain {
namespace {

constexpr int kThreads = 128;
constexpr int kTile = 64;
constexpr int kDepth = 16;
constexpr int kLoads = kTile * kDepth / kThreads;
constexpr int kThreadRows = 8;
constexpr int kThreadColumns = 4;

// A step of one operand: [place in the reduction][row or column of the result]. The padding spreads it over the banks.
using Slab = float[kDepth][kTile + 4];

__device__ __forceinline__ float read(const float* from) { return *from; }
__device__ __forceinline__ float read(const Bfloat16* from) { return to_float(*from); }

// A place in a patch.
struct Element {
  Dims tap;
  int channel;
};

__device__ __forceinline__ Element element(const Patches& patches, int number) {
  const int channel = patches.channels.split(number);
  return {patches.tap(number), channel};
}

template <class T>
__device__ __forceinline__ float read_patch(const Patches& patches, Pixel origin, Element at) {
  const int row = patches.source_row(origin, at.tap);
  return row < 0 ? 0.0F : read(patches.source.as<T>() + patches.source.offset(row, at.channel));
}

// The operands of each product. row(), column() and term() decode a number once, for the many loads that share it.
template <class T>
struct PixelOperands {
  const PixelProduct& product;

  SIGNET_HD int terms() const { return product.patches.window.taps() * product.patches.channels.value(); }
  __device__ bool left_runs_along_terms() const { return true; }
  __device__ bool right_runs_along_terms() const { return !product.transposed; }

  __device__ Pixel row(int number) const { return product.patches.origin(number); }
  __device__ int column(int number) const { return number; }
  __device__ Element term(int number) const { return element(product.patches, number); }

  __device__ float left(Pixel origin, Element at) const { return read_patch<T>(product.patches, origin, at); }
  __device__ float right(int column, Element at) const {
    return read(product.weights.as<T>() + product.weight_offset(product.weight_tap(at.tap), at.channel, column));
  }
};

template <class T>
struct WeightOperands {
  struct Term {
    int pixel;
    Pixel origin;
  };

  const WeightProduct& product;

  SIGNET_HD int terms() const { return product.patches.pixels; }
  __device__ bool left_runs_along_terms() const { return false; }
  __device__ bool right_runs_along_terms() const { return false; }

  __device__ int row(int number) const { return number; }
  __device__ Element column(int number) const { return element(product.patches, number); }
  __device__ Term term(int number) const { return {number, product.patches.origin(number)}; }

  __device__ float left(int filter, Term at) const {
    return read(product.dy.as<T>() + product.dy.offset(at.pixel, filter));
  }
  __device__ float right(Element column, Term at) const { return read_patch<T>(product.patches, at.origin, column); }
};

// A thread loads one term of every eighth line of a slab, such that its neighbours load what lies beside it.
struct Share {
  int term, first_line;

  __device__ explicit Share(bool runs_along_terms) {
    const int thread = static_cast<int>(threadIdx.x);
    term = runs_along_terms ? thread % kDepth : thread / kLoads;
    first_line = runs_along_terms ? thread / kDepth : thread % kLoads;
  }
  __device__ int line(int load) const { return first_line + load * (kTile / kLoads); }
};

template <int Count>
__device__ __forceinline__ void read_line(float (&values)[Count], const float* from) {
#pragma unroll
  for (int i = 0; i < Count; i += 4) {
    const float4 four = *reinterpret_cast<const float4*>(from + i);
    values[i] = four.x, values[i + 1] = four.y, values[i + 2] = four.z, values[i + 3] = four.w;
  }
}

__device__ __forceinline__ void multiply(float (&sums)[kThreadRows][kThreadColumns], const Slab* slabs, int row,
                                         int column) {
#pragma unroll
  for (int term = 0; term < kDepth; ++term) {
    float left[kThreadRows];
    float right[kThreadColumns];
    read_line(left, &slabs[0][term][row]);
    read_line(right, &slabs[1][term][column]);
#pragma unroll
    for (int i = 0; i < kThreadRows; ++i) {
#pragma unroll
      for (int j = 0; j < kThreadColumns; ++j) sums[i][j] += left[i] * right[j];
    }
  }
}

template <class Product>
struct Job {
  Product product;
  Partials partials;
  int terms_per_part;
  int row_tiles, column_tiles;
};

template <class Product, class Operands>
__global__ void __launch_bounds__(kThreads) convolve(const __grid_constant__ Job<Product> job) {
  const Operands operands{job.product};
  const Destination& result = job.product.result;
  const int block = static_cast<int>(blockIdx.x);
  const int first_column = block % job.column_tiles * kTile;
  const int first_row = block / job.column_tiles % job.row_tiles * kTile;
  const int part = block / job.column_tiles / job.row_tiles;
  const int first_term = part * job.terms_per_part;
  const int terms = min(job.terms_per_part, operands.terms() - first_term);

  // Lines past the edge repeat the last one, and their sums are dropped.
  const Share left(operands.left_runs_along_terms());
  const Share right(operands.right_runs_along_terms());
  decltype(operands.row(0)) rows[kLoads];
  decltype(operands.column(0)) columns[kLoads];
#pragma unroll
  for (int i = 0; i < kLoads; ++i) {
    rows[i] = operands.row(min(first_row + left.line(i), result.rows - 1));
    columns[i] = operands.column(min(first_column + right.line(i), result.columns - 1));
  }

  Slab* slabs = shared_memory<Slab>();
  const int row = static_cast<int>(threadIdx.x) / (kTile / kThreadColumns) * kThreadRows;
  const int column = static_cast<int>(threadIdx.x) % (kTile / kThreadColumns) * kThreadColumns;
  const bool has_sums = first_row + row < result.rows && first_column + column < result.columns;
  float sums[kThreadRows][kThreadColumns] = {};
  for (int next = 0; next < terms + kDepth; next += kDepth) {
    float loaded[2][kLoads] = {};
    if (next + left.term < terms) {
      const auto term = operands.term(first_term + next + left.term);
#pragma unroll
      for (int i = 0; i < kLoads; ++i) loaded[0][i] = operands.left(rows[i], term);
    }
    if (next + right.term < terms) {
      const auto term = operands.term(first_term + next + right.term);
#pragma unroll
      for (int i = 0; i < kLoads; ++i) loaded[1][i] = operands.right(columns[i], term);
    }
    if (next > 0 && has_sums) multiply(sums, slabs, row, column);
    if (next >= terms) break;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      slabs[0][left.term][left.line(i)] = loaded[0][i];
      slabs[1][right.term][right.line(i)] = loaded[1][i];
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < kThreadRows; ++i) {
#pragma unroll
    for (int j = 0; j < kThreadColumns; ++j) {
      if (first_row + row + i >= result.rows || first_column + column + j >= result.columns) continue;
      store_part(result, job.partials, part, first_row + row + i, first_column + column + j, sums[i][j]);
    }
  }
}

template <template <class> class Operands, class Product>
void record_product(Recorder& recorder, const std::string& pass, const Product& product) {
  const Destination& result = product.result;
  const int row_tiles = ceil_div(result.rows, kTile);
  const int column_tiles = ceil_div(result.columns, kTile);
  const int steps = ceil_div(Operands<float>{product}.terms(), kDepth);
  const Split split = choose_split(recorder.card(), 4, row_tiles * column_tiles, steps, 8);
  const Partials partials = take_partials(recorder, split.parts, result);
  const bool full = product.patches.source.type == DType::kFloat32;
  recorder.launch("plain_" + pass, full ? convolve<Product, Operands<float>> : convolve<Product, Operands<Bfloat16>>,
                  {row_tiles * column_tiles * split.parts, kThreads, 2 * sizeof(Slab)},
                  Job<Product>{product, partials, split.steps * kDepth, row_tiles, column_tiles});
  record_sum_of_parts(recorder, partials, result);
}

}  // namespace

void record(Recorder& recorder, const PixelProduct& product) {
  record_product<PixelOperands>(recorder, pass_name(product), product);
}

void record(Recorder& recorder, const WeightProduct& product) {
  record_product<WeightOperands>(recorder, "weight_gradient", product);
}

}  // namespace signet::kernels::cuda::plain
