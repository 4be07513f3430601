// Rules for networks of convolution, batch norm and shortcuts. They leave a layer in training with one pass over its
// output besides the convolution, and take away the additions both forwards and backwards.

#include <utility>

#include "engine/compile/draft.hpp"
#include "engine/compile/rules.hpp"
#include "engine/ops/batch_norm.hpp"

namespace signet::compiler {
namespace {

using kernels::Function;
using kernels::kIdentity;
using ops::BatchNorm;
using ops::Convolution;

// Whether nothing has been fused that comes after the activation.
bool ends_with_activation(const Draft& conv) {
  return conv.op.has_epilogue() && !conv.op.is_depthwise() && !conv.op.pooled &&
         conv.inputs[Convolution::kGate] == kAbsent && conv.inputs[Convolution::kResidual] == kAbsent;
}

bool add_in_convolution(Rewriter& graph, int place, ValueId branch, ValueId shortcut) {
  std::optional<Draft> conv = Draft::at(graph, graph.private_producer(branch));
  if (!conv || !ends_with_activation(*conv)) return false;
  conv->inputs[Convolution::kResidual] = shortcut;
  conv->op.adds_before_activation = conv->op.activation == kIdentity;  // a later rule may yet give it one
  conv->absorb(graph, place);
  return true;
}

// A batch norm keeps its place, as its other results may be read before its reader.
void absorb(Rewriter& graph, int source, const BatchNorm& norm, std::vector<ValueId> inputs, int reader) {
  std::vector<ValueId> outputs = graph[source].outputs;
  outputs[BatchNorm::kY] = graph[reader].outputs[0];
  graph.remove(reader);
  graph.replace(source, {std::make_shared<BatchNorm>(norm), std::move(inputs), std::move(outputs)});
}

bool add_in_batch_norm(Rewriter& graph, int place, ValueId branch, ValueId shortcut) {
  const int source = graph.private_producer(branch);
  const auto* found = graph[source].as<BatchNorm>();
  if (found == nullptr || graph.producer(shortcut) >= source) return false;
  std::vector<ValueId> inputs = graph[source].inputs;
  if (std::exchange(inputs[BatchNorm::kResidual], shortcut) != kAbsent) return false;
  BatchNorm norm = *found;
  norm.adds_before_activation = norm.activation == kIdentity;
  absorb(graph, source, norm, inputs, place);
  return true;
}

}  // namespace

// The sum of two tensors of one shape happens in the kernel that writes one of them: the later, if it can. That takes
// in shortcuts and, as grad() adds up the gradients of a tensor's readers one by one, those of all branches.
void fuse_residual(Rewriter& graph, int place, const Device& /*device*/) {
  if (!applies(graph[place], Function::kAdd)) return;
  ValueId earlier = graph[place].inputs[0];
  ValueId later = graph[place].inputs[1];
  if (graph.type(earlier) != graph.type(later)) return;
  if (graph.producer(earlier) > graph.producer(later)) std::swap(earlier, later);
  if (add_in_batch_norm(graph, place, later, earlier) || add_in_convolution(graph, place, later, earlier)) return;
  add_in_convolution(graph, place, earlier, later);
}

// activate(batch_norm(x) + shortcut), as in ResNet. The activation's gradient is needed for the shortcut too, so it
// stays out of batch norm's.
void activate_batch_norm_with_residual(Rewriter& graph, int place, const Device& /*device*/) {
  const auto activation = applies(graph[place], Function::kActivate);
  if (!activation) return;
  const int source = graph.private_producer(graph[place].inputs[0]);
  const auto* found = graph[source].as<BatchNorm>();
  if (found == nullptr || !found->adds_before_activation || found->activation != kIdentity) return;
  BatchNorm norm = *found;
  norm.activation = *activation;
  absorb(graph, source, norm, graph[source].inputs, place);
}

// The convolution that writes a batch norm's input takes its statistics too.
void measure_in_convolution(Rewriter& graph, int place, const Device& /*device*/) {
  const auto* found = graph[place].as<BatchNorm>();
  if (found == nullptr) return;
  std::vector<ValueId> inputs = graph[place].inputs;
  const std::vector<ValueId> outputs = graph[place].outputs;
  std::optional<Draft> conv = Draft::at(graph, graph.producer(inputs[BatchNorm::kX]));
  if (!conv || conv->op.pass != kernels::ConvPass::kForward || conv->op.measures) return;
  if (!ends_with_activation(*conv) || conv->op.activation != kIdentity) return;
  ValueId& mean = inputs[BatchNorm::kRunningMean];
  ValueId& variance = inputs[BatchNorm::kRunningVariance];
  if (graph.producer(mean) >= conv->place || graph.producer(variance) >= conv->place) return;

  BatchNorm norm = *found;
  norm.measured = true;
  conv->op.measures = norm.settings;
  conv->inputs[Convolution::kOldMean] = std::exchange(mean, outputs[BatchNorm::kMean]);
  conv->inputs[Convolution::kOldVariance] = std::exchange(variance, outputs[BatchNorm::kInverseDeviation]);
  conv->outputs.insert(conv->outputs.end(), outputs.begin() + BatchNorm::kMean, outputs.end());
  graph.replace(place, {std::make_shared<BatchNorm>(norm), inputs, {outputs[BatchNorm::kY]}});
  conv->put(graph, conv->place);
}

}  // namespace signet::compiler
