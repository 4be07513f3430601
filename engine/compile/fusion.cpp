// Each rule looks at one instruction and, if it ends a pattern, replaces the pattern. Together they turn a block of
// convolution, bias, ReLU and pooling into one launch forwards and two backwards, with no full-size tensor between.

#include <algorithm>
#include <optional>

#include "engine/compile/passes.hpp"
#include "engine/compile/rewriter.hpp"
#include "engine/ops/batch_norm.hpp"
#include "engine/ops/convolution.hpp"
#include "engine/ops/elementwise.hpp"
#include "engine/ops/pool.hpp"
#include "engine/ops/rearrange.hpp"
#include "engine/ops/reduce.hpp"
#include "kernels/device.hpp"

namespace signet::compiler {
namespace {

using kernels::ConvPass;
using kernels::Function;
using kernels::Pooling;
using ops::Convolution;

// The activation in the formula of an elementwise instruction, if it is one of this function.
std::optional<kernels::Activation> applies(const Instruction& instruction, Function function) {
  const auto* elementwise = instruction.as<ops::Elementwise>();
  if (elementwise == nullptr || elementwise->formula.function != function) return {};
  return elementwise->formula.activation;
}

// A copy of a convolution's instruction, which a rule changes and puts back.
struct Draft {
  int place;
  Convolution op;
  std::vector<ValueId> inputs, outputs;

  static std::optional<Draft> at(const Rewriter& graph, int place) {
    const auto* convolution = graph[place].as<Convolution>();
    if (convolution == nullptr) return {};
    return Draft{place, *convolution, graph[place].inputs, graph[place].outputs};
  }

  // The convolution whose only reader reads it as `value`, if its epilogue has nothing that comes after an activation.
  static std::optional<Draft> open_epilogue(const Rewriter& graph, ValueId value) {
    std::optional<Draft> draft = at(graph, graph.private_producer(value));
    const bool open = draft && draft->op.has_epilogue() && !draft->op.pooled &&
                      draft->op.activation == kernels::kIdentity && draft->inputs[Convolution::kGate] == kAbsent;
    return open ? draft : std::nullopt;
  }

  void put(Rewriter& graph, int new_place) const {
    graph.remove(place);
    graph.replace(new_place, {std::make_shared<Convolution>(op), inputs, outputs});
  }

  // Takes the place and the results of its reader.
  void absorb(Rewriter& graph, int reader) {
    outputs = graph[reader].outputs;
    put(graph, reader);
  }
};

bool can_pool(const Device& device, const Convolution& convolution, const ops::Pool& pool) {
  const DType operands = device.precision() == Precision::kBfloat16 ? DType::kBfloat16 : DType::kFloat32;
  return pool.kind == Pooling::kRectifiedMax && !convolution.pooled && !convolution.is_depthwise() &&
         pool.window == kernels::fused_pool_window(convolution.shape.window.output()) &&
         device.backend().fuses_pooling(convolution.pass, convolution.shape, operands);
}

// max_pool(relu(x)) is a rectified pool of x. Its winners say where the ReLU was off, so the ReLU's gradient goes too.
void rectify_pool(Rewriter& graph, int place, const Device& /*device*/) {
  const auto* pool = graph[place].as<ops::Pool>();
  if (pool == nullptr || pool->kind != Pooling::kMax) return;
  const ValueId rectified = graph[place].inputs[0];
  const ValueId winners = graph[place].outputs[ops::Pool::kWinners];
  const int relu = graph.producer(rectified);
  if (applies(graph[relu], Function::kActivate) != kernels::kRelu) return;

  // Each gradient of the pool must go straight into the ReLU's, and nothing else may need the ReLU's output.
  std::vector<std::pair<int, int>> backward;
  for (const int spread : graph.readers(winners)) {
    if (graph[spread].as<ops::PoolGradient>() == nullptr) return;
    const std::vector<int>& readers = graph.readers(graph[spread].outputs[0]);
    const Instruction& gate = graph[readers.front()];
    if (readers.size() != 1 || !applies(gate, Function::kActivationGradient) || gate.inputs[1] != rectified) return;
    backward.emplace_back(spread, readers.front());
  }
  if (graph.readers(rectified).size() != 1 + backward.size()) return;

  const auto fused = std::make_shared<ops::Pool>(Pooling::kRectifiedMax, pool->window);
  for (const auto& [spread, gate] : backward) {
    graph.replace(gate, {std::make_shared<ops::PoolGradient>(*fused), graph[spread].inputs, graph[gate].outputs});
    graph.remove(spread);
  }
  graph.replace(place, {fused, graph[relu].inputs, graph[place].outputs});
  graph.remove(relu);
}

// Has a + b or a * b, in the shape of a, computed just before `place`.
ValueId combine(Rewriter& graph, int place, Function function, ValueId a, ValueId b) {
  return graph.insert_before(place, std::make_shared<ops::Elementwise>(kernels::Formula{function}), {a, b},
                             graph.type(a).shape);
}

void add_to_bias(Rewriter& graph, int place, Draft& conv, ValueId vector) {
  ValueId& bias = conv.inputs[Convolution::kBias];
  bias = bias == kAbsent ? vector : combine(graph, place, Function::kAdd, bias, vector);
}

void scale_filters(Rewriter& graph, int place, Draft& conv, ValueId vector) {
  ValueId& bias = conv.inputs[Convolution::kBias];
  ValueId& weights = conv.inputs[Convolution::kSecond];
  if (bias != kAbsent) bias = combine(graph, place, Function::kMultiply, bias, vector);
  if (!conv.op.is_depthwise()) {
    Shape one_for_each_filter(graph.type(weights).shape.size(), 1);
    one_for_each_filter.front() = conv.op.shape.out_channels;
    vector = graph.insert_before(place, std::make_shared<ops::Reshape>(), {vector}, one_for_each_filter);
  }
  weights = combine(graph, place, Function::kMultiply, weights, vector);
}

// conv(x, w) + b and conv(x, w) * a, for vectors with one value for each channel, in any order and number. So batch
// norm with stored statistics folds into the convolution before it.
void fuse_bias_and_scale(Rewriter& graph, int place, const Device& /*device*/) {
  const bool adds = applies(graph[place], Function::kAdd).has_value();
  if (!adds && !applies(graph[place], Function::kMultiply)) return;
  for (const int side : {0, 1}) {
    const ValueId product = graph[place].inputs[side];
    const ValueId vector = graph[place].inputs[1 - side];
    std::optional<Draft> conv = Draft::open_epilogue(graph, product);
    if (!conv || graph.type(vector) != TensorType{{graph.type(product).channels()}}) continue;
    if (!adds && conv->op.pass != ConvPass::kForward) continue;
    (adds ? add_to_bias : scale_filters)(graph, place, *conv, vector);
    conv->absorb(graph, place);
    return;
  }
}

// Batch norm applies the activation after it. Its gradient, which reads x anyway, works out the activation's
// derivative from that, and so never reads y.
void activate_batch_norm(Rewriter& graph, int place, const Device& /*device*/) {
  const auto activation = applies(graph[place], Function::kActivate);
  if (!activation) return;
  const int source = graph.private_producer(graph[place].inputs[0]);
  const auto* norm = graph[source].as<ops::BatchNorm>();
  if (norm == nullptr || norm->activation != kernels::kIdentity) return;

  // Each gradient of the batch norm must come straight from the activation's.
  const ValueId y = graph[place].outputs[0];
  std::vector<std::pair<int, int>> backward;
  for (const int reader : graph.readers(graph[source].outputs[ops::BatchNorm::kMean])) {
    const int gate = graph.private_producer(graph[reader].inputs[ops::BatchNormGradient::kDy]);
    if (!applies(graph[gate], Function::kActivationGradient) || graph[gate].inputs[1] != y) return;
    backward.emplace_back(reader, gate);
  }

  const auto gated = std::make_shared<ops::BatchNormGradient>();
  gated->activation = *activation;
  for (const auto& [reader, gate] : backward) {
    std::vector<ValueId> inputs = graph[reader].inputs;
    inputs[ops::BatchNormGradient::kDy] = graph[gate].inputs[0];
    graph.remove(gate);
    graph.replace(reader, {gated, inputs, graph[reader].outputs});
  }
  const auto activated = std::make_shared<ops::BatchNorm>(*norm);
  activated->activation = *activation;
  std::vector<ValueId> outputs = graph[source].outputs;
  outputs[ops::BatchNorm::kY] = y;
  graph.remove(place);
  graph.replace(source, {activated, graph[source].inputs, outputs});
}

void fuse_activation(Rewriter& graph, int place, const Device& /*device*/) {
  const auto activation = applies(graph[place], Function::kActivate);
  if (!activation) return;
  if (std::optional<Draft> conv = Draft::open_epilogue(graph, graph[place].inputs[0])) {
    conv->op.activation = *activation;
    conv->absorb(graph, place);
  }
}

// A data gradient followed by the gradient of the activation of the layer below.
void fuse_gate(Rewriter& graph, int place, const Device& /*device*/) {
  const auto activation = applies(graph[place], Function::kActivationGradient);
  if (!activation) return;
  if (std::optional<Draft> conv = Draft::open_epilogue(graph, graph[place].inputs[0])) {
    conv->op.gate_activation = *activation;
    conv->inputs[Convolution::kGate] = graph[place].inputs[1];
    conv->absorb(graph, place);
  }
}

void fuse_pool(Rewriter& graph, int place, const Device& device) {
  const auto* pool = graph[place].as<ops::Pool>();
  if (pool == nullptr) return;
  std::optional<Draft> conv = Draft::open_epilogue(graph, graph[place].inputs[0]);
  if (conv && conv->op.pass == ConvPass::kForward && can_pool(device, conv->op, *pool)) {
    conv->op.pooled = true;
    conv->absorb(graph, place);
  }
}

// The sum of dy over all pixels comes almost free with a weight gradient that reads the same dy.
void fuse_bias_gradient(Rewriter& graph, int place, const Device& /*device*/) {
  const auto* sum = graph[place].as<ops::Reduce>();
  if (sum == nullptr || sum->kind != kernels::Reduction::kSum || sum->first != 0) return;
  const ValueId dy = graph[place].inputs[0];
  if (sum->end + 1 != std::ssize(graph.type(dy).shape)) return;
  for (const int reader : graph.readers(dy)) {
    std::optional<Draft> conv = Draft::at(graph, reader);
    if (!conv || conv->op.pass != ConvPass::kWeightGradient || conv->op.is_depthwise()) continue;
    if (conv->inputs[conv->op.dy()] != dy) continue;
    // Both results must be ready for their readers, so the fused instruction takes the earlier place.
    const int earlier = std::min(place, reader);
    if (conv->outputs.size() > 1 || graph.producer(conv->inputs[Convolution::kFirst]) >= earlier) continue;
    conv->outputs.push_back(graph[place].outputs[0]);
    graph.remove(place);
    conv->put(graph, earlier);
    return;
  }
}

// The gradient passes can spread a pooled gradient as they load it. That pays only if all readers do.
void fuse_pool_gradient(Rewriter& graph, int place, const Device& device) {
  const auto* spread = graph[place].as<ops::PoolGradient>();
  if (spread == nullptr) return;
  const ValueId dy = graph[place].outputs[0];
  std::vector<Draft> passes;
  for (const int reader : graph.readers(dy)) {
    std::optional<Draft> conv = Draft::at(graph, reader);
    if (!conv || conv->op.pass == ConvPass::kForward || !can_pool(device, conv->op, spread->pool)) return;
    if (conv->inputs[conv->op.dy()] != dy || std::ranges::count(conv->inputs, dy) != 1) return;
    passes.push_back(*conv);
  }
  for (Draft& conv : passes) {
    conv.op.pooled = true;
    conv.inputs[conv.op.dy()] = graph[place].inputs[0];
    conv.inputs[Convolution::kWinners] = graph[place].inputs[ops::PoolGradient::kWinners];
    conv.put(graph, conv.place);
  }
  graph.remove(place);
}

}  // namespace

void fuse(Graph& graph, const Device& device) {
  Rewriter rewriter(graph);
  for (const auto rule : {activate_batch_norm, rectify_pool, fuse_bias_and_scale, fuse_activation, fuse_gate, fuse_pool,
                          fuse_bias_gradient, fuse_pool_gradient}) {
    for (int place = 0; place < std::ssize(graph.instructions); ++place) rule(rewriter, place, device);
  }
  rewriter.finish();
}

}  // namespace signet::compiler
