// Single passes of a convolution: each is checked against the float64 reference, and then timed.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>

#include "bench/bench.hpp"
#include "bench/cudnn/rival.hpp"
#include "bench/timing.hpp"
#include "tests/reference/convolution_trial.hpp"

namespace signet::bench {
namespace {

using namespace kernels;
using namespace testing;

struct Layer {
  const char* name;
  ConvShape shape;
  bool pooled = false;  // whether pooling follows it
};

struct Network {
  const char* name;
  int gpu_batch, cpu_batch;
  std::vector<Layer> layers;  // the first reads the data, which needs no gradient
};

ConvShape square(int in_channels, int out_channels, int size, int filter = 3, int stride = 1) {
  return same_2d(1, in_channels, out_channels, size, size, filter, stride);
}

ConvShape video(int in_channels, int out_channels, int frames, int size, int filter, int stride = 1) {
  const int padding = filter - stride;  // TensorFlow's SAME
  return {1,
          in_channels,
          out_channels,
          {{frames, size, size}, all(filter), all(stride), all(1), all(padding / 2), all(padding - padding / 2)}};
}

std::vector<Network> networks() {
  return {
      {"asl-cnn",
       256,
       32,
       {{"conv1", square(3, 16, 200), true},
        {"conv2", square(16, 32, 100), true},
        {"conv3", square(32, 64, 50), true},
        {"dense1", {1, 40000, 128}},
        {"dense2", {1, 128, 13}}}},
      {"vgg16",
       64,
       1,
       {{"conv1_1", square(3, 64, 224)},
        {"conv1_2", square(64, 64, 224), true},
        {"conv2_1", square(64, 128, 112)},
        {"conv2_2", square(128, 128, 112), true},
        {"conv3_1", square(128, 256, 56)},
        {"conv3_2", square(256, 256, 56), true},
        {"conv4_1", square(256, 512, 28)},
        {"conv4_2", square(512, 512, 28), true},
        {"conv5_1", square(512, 512, 14), true},
        {"dense1", {1, 25088, 4096}},
        {"dense2", {1, 4096, 4096}}}},
      {"yolo-face",
       16,
       1,
       {{"stem", square(3, 32, 416)},
        {"down_416", square(32, 64, 416, 3, 2)},
        {"squeeze_208", square(64, 32, 208, 1)},
        {"squeeze_52", square(256, 128, 52, 1)},
        {"expand_52", square(128, 256, 52)},
        {"down_26", square(512, 1024, 26, 3, 2)},
        {"squeeze_13", square(1024, 512, 13, 1)},
        {"expand_13", square(512, 1024, 13)},
        {"head_52", square(256, 18, 52, 1)}}},
      {"i3d",
       8,
       1,
       {{"stem", video(2, 64, 40, 224, 7, 2)},
        {"conv_2c", video(64, 192, 20, 56, 3)},
        {"mixed_3b_0", video(192, 64, 20, 28, 1)},
        {"mixed_3b_1", video(96, 128, 20, 28, 3)},
        {"mixed_3b_2", video(16, 32, 20, 28, 3)},
        {"mixed_4c_1", video(112, 224, 10, 14, 3)},
        {"mixed_5c_1", video(192, 384, 5, 7, 3)}}},
  };
}

Result time_signet(kernels::Device& device, const ConvShape& shape, const ConvVariant& variant) {
  if (variant.pooled && !device.fuses_pooling(variant.pass, shape, variant.operands)) {
    throw std::runtime_error("no kernel fuses pooling with this pass of this shape");
  }
  const ConvProblem problem(shape, variant);
  std::deque<ConvTrial> trials;
  std::vector<Step> steps;
  const int copies = operand_copies(device, shape, variant.operands);
  for (int i = 0; i < copies; ++i) {
    steps.push_back(trials.emplace_back(device, problem).step());
    if (i > 0) steps.back().after = {i - 1};
  }
  const auto executable = device.build(steps);
  executable->run();
  if (const std::string fault = trials.back().first_fault(); !fault.empty()) throw std::runtime_error(fault);

  std::vector<std::string> kernels = device.plan(steps.front().call).kernels;
  kernels.erase(std::unique(kernels.begin(), kernels.end()), kernels.end());
  const double seconds = median_seconds(device, [&] { executable->run(); }) / copies;
  return {seconds, {{"TFLOP/s", shape.flops() / seconds / 1e12}}, fmt::to_string(fmt::join(kernels, " + "))};
}

// A pooled row counts the flops of the plain convolution, and faces cuDNN's plain convolution.
Result measure(kernels::Device& device, const ConvShape& shape, const ConvVariant& variant) {
  Result result = time_signet(device, shape, variant);
  if (device.info().tier == Tier::kCpu) return result;
  const RivalTime rival = time_cudnn(device, shape, variant.pass, variant.operands);
  result.note += "; " + rival.note;
  if (rival.seconds) {
    result.columns["cuDNN_us"] = *rival.seconds * 1e6;
    result.columns["speedup"] = *rival.seconds / result.seconds;
  }
  return result;
}

void add_pass(kernels::Device& device, const Options& options, const std::string& name, const ConvShape& shape,
              ConvPass pass, bool pooled) {
  if (!is_chosen(options.passes, pass)) return;
  const ConvVariant variant{.pass = pass,
                            .operands = options.precision,
                            .result = pass == ConvPass::kWeightGradient ? DType::kFloat32 : options.precision,
                            .bias = pooled && pass != ConvPass::kDataGradient,
                            .pooled = pooled,
                            .winners = pooled};
  add_benchmark(fmt::format("{}/batch:{}/{}{}", name, shape.batch, testing::name_of(pass), pooled ? "/pooled" : ""),
                [&device, shape, variant] { return measure(device, shape, variant); });
}

void add_network(kernels::Device& device, const Options& options, const Network& network) {
  for (const Layer& layer : network.layers) {
    const std::string name = fmt::format("{}/{}", network.name, layer.name);
    ConvShape shape = layer.shape;
    shape.batch = options.batch.value_or(device.info().tier == Tier::kCpu ? network.cpu_batch : network.gpu_batch);
    for (const ConvPass pass : kConvPasses) {
      if (pass == ConvPass::kDataGradient && &layer == &network.layers.front()) continue;
      add_pass(device, options, name, shape, pass, false);
      if (layer.pooled && device.fuses_pooling(pass, shape, options.precision)) {
        add_pass(device, options, name, shape, pass, true);
      }
    }
  }
}

}  // namespace

void add_convolutions(kernels::Device& device, const Options& options) {
  if (options.convolution) {
    for (const ConvPass pass : kConvPasses) {
      add_pass(device, options, "convolution", *options.convolution, pass, options.pooled);
    }
    return;
  }
  for (const Network& network : networks()) {
    if (is_chosen<std::string>(options.networks, network.name)) add_network(device, options, network);
  }
}

}  // namespace signet::bench
