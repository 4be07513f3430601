// Single passes of a convolution: each is checked against the float64 reference, and then timed.

#include <deque>

#include "bench/cudnn/rival.hpp"
#include "bench/layers.hpp"
#include "tests/reference/convolution_trial.hpp"

namespace signet::bench {
namespace {

using namespace kernels;
using namespace testing;

double least_bytes(const ConvShape& shape, const ConvVariant& variant) {
  const double outputs = static_cast<double>(shape.output_pixels()) * shape.out_channels / (variant.pooled ? 4 : 1);
  const double inputs = static_cast<double>(shape.input_pixels() + shape.weight_rows()) * shape.in_channels;
  return (inputs + outputs) * bytes_of(variant.operands);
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

  Result result{time_of(device, [&] { executable->run(); }), {{shape.flops(), least_bytes(shape, variant)}}};
  result.time.seconds /= copies;
  result.note = kernels_of(device, steps.front().call);
  return result;
}

// A pooled row counts the flops of the plain convolution, and faces cuDNN's plain convolution.
Result measure(kernels::Device& device, const ConvShape& shape, const ConvVariant& variant) {
  Result result = time_signet(device, shape, variant);
  if (device.info().tier == Tier::kCpu) return result;
  const RivalTime rival = time_cudnn(device, shape, variant.pass, variant.operands);
  result.note += "; " + rival.note;
  if (rival.seconds) {
    result.columns["cuDNN_us"] = *rival.seconds * 1e6;
    result.columns["speedup"] = *rival.seconds / result.time.seconds;
  }
  return result;
}

void add_pass(kernels::Device& device, const Options& options, const Layer& layer, ConvPass pass, bool pooled) {
  const ConvVariant variant{.pass = pass,
                            .operands = options.precision,
                            .result = pass == ConvPass::kWeightGradient ? DType::kFloat32 : options.precision,
                            .bias = pooled && pass != ConvPass::kDataGradient,
                            .pooled = pooled,
                            .winners = pooled};
  add_benchmark(layer.row_name(pass) + (pooled ? "/pooled" : ""),
                [&device, shape = layer.shape, variant] { return measure(device, shape, variant); });
}

}  // namespace

void add_convolutions(const signet::Device& device, const Options& options) {
  for (const Layer& layer : chosen_layers(device, options)) {
    if (layer.kind != Layer::Kind::kConvolution) continue;
    for (const ConvPass pass : kConvPasses) {
      if (!is_chosen(options.passes, pass) || (pass == ConvPass::kDataGradient && !layer.has_data_gradient) ||
          (pass == ConvPass::kWeightGradient && !layer.has_weight_gradient)) {
        continue;
      }
      add_pass(device.backend(), options, layer, pass, false);
      if (layer.pooled && (options.pooled || device.backend().fuses_pooling(pass, layer.shape, options.precision))) {
        add_pass(device.backend(), options, layer, pass, true);
      }
    }
  }
}

}  // namespace signet::bench
