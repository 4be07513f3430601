// Pooling and its gradient: each is checked, and then timed.

#include "engine/ops/pool.hpp"

#include <fmt/format.h>

#include <cmath>
#include <deque>

#include "bench/bench.hpp"
#include "bench/layers.hpp"
#include "kernels/random.hpp"

namespace signet::bench {
namespace {

using kernels::Dims;
using kernels::Window;

// A tensor on the device, and a copy of it on the host.
class Operand {
 public:
  Operand(kernels::Device& device, TensorType type)
      : device_(device), type_(std::move(type)), host_(type_.bytes()), memory_(device.allocate(type_.bytes())) {}

  Array array() const { return {type_.view(memory_.get()), type_.shape}; }
  double bytes() const { return static_cast<double>(count_of(type_.shape)) * bytes_of(type_.element); }

  // From 1 to 3, so that no sum cancels.
  void randomize() {
    const kernels::View view = type_.view(host_.data());
    for (Index i = 0; i < count_of(type_.shape); ++i) view.store(view.offset(i), 2 + kernels::Random{1}.symmetric(i));
    device_.upload(memory_.get(), host_.data(), host_.size());
  }

  kernels::View fetch() {
    device_.download(host_.data(), memory_.get(), host_.size());
    return type_.view(host_.data());
  }

  double total() {
    const kernels::View view = fetch();
    double sum = 0;
    for (Index i = 0; i < count_of(type_.shape); ++i) sum += view.load(view.offset(i));
    return sum;
  }

 private:
  kernels::Device& device_;
  TensorType type_;
  Bytes host_;
  kernels::Memory memory_;
};

struct Operands {
  Operands(kernels::Device& device, const ConvShape& shape, DType type)
      : x(device, {shape_of(shape, shape.window.input), type}),
        y(device, {shape_of(shape, shape.window.output()), type}),
        winners(device, {shape_of(shape, shape.window.output()), DType::kUint8}) {
    x.randomize();
  }

  static Shape shape_of(const ConvShape& shape, Dims size) {
    return {shape.batch, size.d, size.h, size.w, shape.in_channels};
  }

  Operand x, y, winners;  // the gradient goes from y back to x
};

void require_close(double found, double expected, DType type) {
  if (std::abs(found - expected) <= expected * (type == DType::kFloat32 ? 1e-5 : 0x1p-8)) return;
  throw std::runtime_error(fmt::format("a result is {}, and should be {}", found, expected));
}

void check_forward(Operands& operands, const ConvShape& shape, bool average) {
  const Window& window = shape.window;
  const kernels::View x = operands.x.fetch(), y = operands.y.fetch();
  for (int trial = 0; trial < 10'000; ++trial) {
    const Index pixel = static_cast<Index>(kernels::Random{2}.bits(trial) % shape.output_pixels());
    const int channel = trial % shape.in_channels;
    const Index sample = pixel / window.output().volume();
    const Dims at = window.output().position(static_cast<int>(pixel % window.output().volume()));
    double most = 0, sum = 0, count = 0;
    for (int tap = 0; tap < window.taps(); ++tap) {
      const Dims source = window.source(at, window.filter.position(tap));
      if (!window.input.contains(source)) continue;
      const double value = x.load(x.offset(sample * window.input.volume() + window.input.number(source), channel));
      most = std::max(most, value);
      sum += value;
      ++count;
    }
    require_close(y.load(y.offset(pixel, channel)), average ? sum / count : most, y.type);
  }
}

Result measure(kernels::Device& device, const ConvShape& shape, DType type, bool average, bool gradient) {
  const ops::Pool pool(average ? kernels::Pooling::kAverage : kernels::Pooling::kMax, shape.window);
  std::deque<Operands> copies;
  std::vector<kernels::Step> forward, backward;
  std::vector<kernels::Memory> scratch;
  const auto chain = [&](std::vector<kernels::Step>& steps, const std::vector<kernels::Call>& calls) {
    for (const kernels::Call& call : calls) {
      steps.push_back({call, scratch.emplace_back(device.allocate(device.plan(call).scratch_bytes)).get()});
      if (steps.size() > 1) steps.back().after = {static_cast<int>(steps.size()) - 2};
    }
  };
  while (std::ssize(copies) < operand_copies(device, shape, type)) {
    const auto& [x, y, winners] = copies.emplace_back(device, shape, type);
    const std::array input{x.array()};
    const std::array results{y.array(), winners.array()};
    chain(forward, pool.calls(input, results));
    chain(backward, ops::PoolGradient(pool).calls(results, input));
  }

  Operands& last = copies.back();
  std::unique_ptr<kernels::Executable> timed = device.build(forward);
  timed->run();
  check_forward(last, shape, average);
  if (gradient) {
    timed = device.build(backward);
    timed->run();
    require_close(last.x.total(), last.y.total(), type);  // it moves gradient about, and makes none
  }
  Result result{time_of(device, [&] { timed->run(); })};
  result.time.seconds /= static_cast<double>(copies.size());
  result.parts = {{0, last.x.bytes() + last.y.bytes() + (average ? 0 : last.winners.bytes())}};
  result.note = kernels_of(device, (gradient ? backward : forward).front().call);
  return result;
}

}  // namespace

void add_pooling(const Device& device, const Options& options) {
  for (const Layer& layer : chosen_layers(device, options)) {
    if (layer.kind == Layer::Kind::kConvolution) continue;
    for (const ConvPass pass : {ConvPass::kForward, ConvPass::kDataGradient}) {
      const bool gradient = pass == ConvPass::kDataGradient;
      if (!is_chosen(options.passes, pass) || (gradient && !layer.has_data_gradient)) continue;
      add_benchmark(layer.row_name(pass), [=, &device, &options] {
        return measure(device.backend(), layer.shape, options.precision, layer.kind == Layer::Kind::kAveragePool,
                       gradient);
      });
    }
  }
}

}  // namespace signet::bench
