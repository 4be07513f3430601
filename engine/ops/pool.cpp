#include "engine/ops/pool.hpp"

#include <fmt/core.h>

#include "engine/ops.hpp"
#include "engine/ops/window.hpp"

namespace signet {
namespace {

using kernels::Pooling;

Tensor pool(const char* name, Pooling kind, const Tensor& x, const PerAxis& size, const PoolOptions& options) {
  const PerAxis& stride = options.stride.sizes.empty() ? size : options.stride;
  const kernels::Window window =
      ops::window_over(name, x.shape(), size, {.stride = stride, .padding = options.padding});
  if (!window.filter.contains(window.pad_before) || !window.filter.contains(window.pad_after)) {
    throw ShapeError(fmt::format("{}: the padding must be smaller than the window", name));
  }
  const Shape shape = ops::windowed_shape(x.shape(), window, x.size(-1));
  std::vector<TensorType> results{{shape}};
  if (kind == Pooling::kMax) {
    if (window.filter.volume() > kernels::kNoWinner) {
      throw ShapeError(
          fmt::format("{}: a window holds at most {} pixels; max() reduces whole axes", name, kernels::kNoWinner));
    }
    results.push_back({shape, DType::kUint8});
  }
  return add_node(std::make_shared<ops::Pool>(kind, window), {x}, results).front();
}

}  // namespace

Tensor max_pool(const Tensor& x, const PerAxis& size, const PoolOptions& options) {
  return pool("max_pool", Pooling::kMax, x, size, options);
}

Tensor average_pool(const Tensor& x, const PerAxis& size, const PoolOptions& options) {
  return pool("average_pool", Pooling::kAverage, x, size, options);
}

Tensor ops::Pool::gradient(const Backward& backward, int /*input*/) const {
  const Tensor winners = kind == Pooling::kAverage ? Tensor() : backward.outputs[kWinners];
  return add_node(std::make_shared<PoolGradient>(*this), {backward.dy, winners}, backward.inputs[0].shape());
}

std::vector<kernels::Call> ops::Pool::calls(std::span<const Array> in, std::span<const Array> out) const {
  const int batch = in[0].shape[0];
  if (kind == Pooling::kAverage) return {kernels::AveragePool{batch, window, in[0].view, out[0].view}};
  return {kernels::MaxPool{batch, window, in[0].view, out[0].view, kind == Pooling::kRectifiedMax,
                           out[kWinners].as<std::uint8_t>()}};
}

std::vector<kernels::Call> ops::PoolGradient::calls(std::span<const Array> in, std::span<const Array> out) const {
  const int batch = in[0].shape[0];
  if (pool.kind == Pooling::kAverage)
    return {kernels::AveragePoolGradient{batch, pool.window, in[0].view, out[0].view}};
  return {kernels::MaxPoolGradient{batch, pool.window, in[0].view, out[0].view, in[kWinners].as<std::uint8_t>()}};
}

}  // namespace signet
