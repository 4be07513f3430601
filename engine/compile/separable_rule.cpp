// MobileNet's block, a depthwise convolution and then a 1x1 one, as one kernel. It applies where nothing else reads
// what lies between them, so not in training.

#include "engine/compile/draft.hpp"
#include "engine/compile/rules.hpp"

namespace signet::compiler {
namespace {

using kernels::ConvPass;
using ops::Convolution;

constexpr Index kLeastPixels = 1024;  // fewer stay in the cache anyway, and make too few tasks

// Its inputs are those of the one, and then those of the other.
struct Separable final : Operation {
  Separable(Convolution first, Convolution second) : depthwise(std::move(first)), pointwise(std::move(second)) {}

  std::string name() const override { return "separable_conv"; }
  bool reads_slices() const override { return true; }

  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override {
    const kernels::Call first = depthwise.calls(in.first(Convolution::kInputs), std::vector<Array>(1)).front();
    const kernels::Call second = pointwise.calls(in.last(Convolution::kInputs), out).front();
    return {kernels::SeparableForward{std::get<kernels::DepthwiseForward>(std::get<kernels::ColumnCall>(first)),
                                      std::get<kernels::ConvForward>(second)}};
  }

  Convolution depthwise, pointwise;
};

bool is_forward(const std::optional<Draft>& conv, Convolution::Kind kind) {
  return conv && conv->op.pass == ConvPass::kForward && conv->op.kind == kind && conv->outputs.size() == 1;
}

}  // namespace

void fuse_separable(Rewriter& graph, int place, const Device& device) {
  std::optional<Draft> pointwise = Draft::at(graph, place);
  if (device.is_gpu() || !is_forward(pointwise, Convolution::Kind::kFull)) return;
  const kernels::ConvShape& shape = pointwise->op.shape;
  if (shape.window != kernels::Window{shape.window.input} || shape.input_pixels() < kLeastPixels) return;
  const std::optional<Draft> depthwise =
      Draft::at(graph, graph.private_producer(pointwise->inputs[Convolution::kFirst]));
  if (!is_forward(depthwise, Convolution::Kind::kDepthwise) || !depthwise->has_only_bias_and_activation()) return;

  std::vector<ValueId> inputs = depthwise->inputs;
  pointwise->inputs[Convolution::kFirst] = kAbsent;
  inputs.insert(inputs.end(), pointwise->inputs.begin(), pointwise->inputs.end());
  graph.remove(depthwise->place);
  graph.replace(place, {std::make_shared<Separable>(depthwise->op, pointwise->op), inputs, pointwise->outputs});
}

}  // namespace signet::compiler
