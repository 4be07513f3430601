// Max pooling against plain loops, and the rules that rearrange whole blocks against the unfused graph. The data are
// small whole numbers, which bf16 holds exactly and which often tie.

#include <numeric>

#include "tests/support/tensors.hpp"

namespace signet::testing {
namespace {

using kernels::Dims;
using ::testing::Each;
using ::testing::IsNan;
using Tensors = std::vector<Tensor>;

using Rewrites = OnEachDevice;
SIGNET_ON_EACH_TIER(Rewrites);

// From -most to most. A `most` near a half gives mostly zeros.
Floats whole_numbers(const Shape& shape, std::uint64_t seed, float most) {
  Floats values = random_floats(count_of(shape), seed);
  for (float& value : values) value = std::round(value * most);
  return values;
}

// Changes no value, but has its input, and the gradient of its output, stored as convolutions' operands are.
Tensor through_convolution(const Tensor& x) {
  Floats identity(static_cast<std::size_t>(x.size(-1)) * x.size(-1));
  for (std::size_t i = 0; i < identity.size(); i += x.size(-1) + 1) identity[i] = 1;
  return linear(x, Tensor({x.size(-1), x.size(-1)}, identity));
}

Shape shape_of(int batch, Dims size, int channels) { return {batch, size.d, size.h, size.w, channels}; }
PerAxis per_axis(Dims size) { return {size.d, size.h, size.w}; }

// y and dx. The first of equals wins.
std::vector<Floats> pool_by_loops(const kernels::Window& window, int channels, float floor, const Floats& x,
                                  const Floats& dy) {
  Floats y(dy.size(), floor);
  Floats dx(x.size());
  const auto outputs = static_cast<int>(window.output().volume());
  for (int i = 0; i < std::ssize(y); ++i) {
    const int pixel = i / channels;
    Index winner = -1;
    for (int tap = 0; tap < window.taps(); ++tap) {
      const Dims at = window.source(window.output().position(pixel % outputs), window.filter.position(tap));
      const Index source =
          (pixel / outputs * window.input.volume() + window.input.number(at)) * channels + i % channels;
      if (window.input.contains(at) && x[source] > y[i]) y[i] = x[winner = source];
    }
    if (winner >= 0) dx[winner] += dy[i];
  }
  return {y, dx};
}

TEST_P(Rewrites, MaxPoolingPicksTheFirstOfEquals) {
  const Dims one = kernels::all(1);
  const std::vector<kernels::Window> windows{
      {{3, 4, 11}, {3, 3, 3}, one, one, one, one},
      {{1, 3, 1}, {3, 3, 3}, one, one, one, one},
      {{2, 3, 9}, {1, 2, 3}, one, one, {0, 0, 2}, {0, 1, 0}},
      {{2, 5, 18}, {1, 3, 3}, {1, 2, 2}, one, {}, {0, 1, 1}},
      {{5, 3, 17}, {3, 3, 3}, {2, 2, 2}, one, one, one},
      {{1, 4, 10}, {1, 3, 3}, {1, 3, 2}, one, {0, 0, 2}, {}},
      {{3, 5, 9}, {2, 2, 2}, {2, 2, 2}},
      {{1, 4, 8}, {1, 2, 2}, {1, 2, 2}, one, {0, 1, 1}, {0, 0, 1}},
      {{1, 6, 7}, {1, 5, 5}, one, one, {0, 2, 2}, {0, 2, 2}},
      {{2, 2, 9}, {1, 2, 2}, {1, 1, 3}},
  };
  int seed = 0;
  for (const kernels::Window& window : windows) {
    for (const int channels : {3, 24, 32}) {
      const bool rectified = ++seed % 2 == 0;
      const Floats xs = whole_numbers(shape_of(2, window.input, channels), seed, 2.6F);
      const Floats dys = whole_numbers(shape_of(2, window.output(), channels), seed + 100, 2);
      const Tensor x(shape_of(2, window.input, channels), xs);
      const Tensor stored = through_convolution(x);
      const Tensor y = through_convolution(
          max_pool(rectified ? relu(stored) : stored, per_axis(window.filter),
                   {per_axis(window.stride), {per_axis(window.pad_before), per_axis(window.pad_after)}}));
      EXPECT_EQ(compute({y, grad(sum(y * Tensor(y.shape(), dys)), {x})[0]}, {fast(), true, true}),
                pool_by_loops(window, channels, rectified ? 0 : -INFINITY, xs, dys))
          << "case " << seed;
    }
  }
}

TEST_P(Rewrites, MaxPoolingPassesANanOn) {
  for (const int pixel : {0, 4, 8}) {
    Floats xs = whole_numbers({1, 3, 3, 16}, pixel, 3);
    std::fill_n(xs.begin() + pixel * 16, 16, NAN);
    const Tensor y = through_convolution(max_pool(through_convolution(Tensor({1, 3, 3, 16}, xs)), 3, {.stride = 1}));
    EXPECT_THAT(compute({y}, {fast()})[0], Each(IsNan()));
  }
}

}  // namespace
}  // namespace signet::testing
