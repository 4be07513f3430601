// The branches of an Inception block start with 1x1 convolutions of one input. Each is thin, and bound by moving that
// input or its gradient. With their filters stacked they are one convolution, in each of the three passes, and the
// slices and concatenations that this takes cost nothing: see slices.hpp.

#include <algorithm>
#include <functional>

#include "engine/compile/draft.hpp"
#include "engine/compile/rules.hpp"
#include "engine/ops/rearrange.hpp"

namespace signet::compiler {
namespace {

using kernels::ConvPass;
using ops::Convolution;
using Siblings = std::vector<Draft>;
using Values = std::vector<ValueId>;

// A plain 1x1 convolution of pictures, whose filters make an aligned slice.
std::optional<Draft> pointwise(const Rewriter& graph, int place, ConvPass pass) {
  std::optional<Draft> conv = Draft::at(graph, place);
  if (!conv || conv->op.pass != pass || conv->op.is_depthwise()) return {};
  const kernels::Window& window = conv->op.shape.window;
  const bool suits = window.taps() == 1 && window.input.volume() > 1 && conv->op.shape.out_channels % 8 == 0;
  return suits && conv->has_only_bias_and_activation() ? conv : std::nullopt;
}

bool are_alike(const Draft& a, const Draft& b) {
  const auto has_bias = [](const Draft& conv) { return conv.inputs[Convolution::kBias] != kAbsent; };
  return a.op.shape.window == b.op.shape.window && a.op.activation == b.op.activation && has_bias(a) == has_bias(b);
}

// The convolution at `place`, and those like it that have the same x.
Siblings siblings_of(const Rewriter& graph, int place, ConvPass pass) {
  const std::optional<Draft> conv = pointwise(graph, place, pass);
  if (!conv) return {};
  const ValueId x = conv->inputs[Convolution::kFirst];
  Siblings siblings;
  for (const int reader : graph.readers(x)) {
    const std::optional<Draft> other = pointwise(graph, reader, pass);
    if (!other || !are_alike(*conv, *other) || other->inputs[Convolution::kFirst] != x) continue;
    if (std::ranges::count(other->inputs, x) == 1) siblings.push_back(*other);
  }
  return siblings;
}

// The concatenation of one input of each sibling, along its first or its last axis, before `place`.
ValueId stack(Rewriter& graph, int place, const Siblings& siblings, int input, int axis) {
  Values parts;
  for (const Draft& conv : siblings) parts.push_back(conv.inputs[input]);
  if (parts[0] == kAbsent) return kAbsent;
  Shape shape = graph.type(parts[0]).shape;
  axis = resolve_axis(axis, shape);
  for (const int reader : graph.readers(parts[0])) {
    const auto* made = graph[reader].as<ops::Concatenate>();
    if (made == nullptr || made->axis != axis || graph[reader].inputs != parts) continue;
    const Instruction of_another_pass = graph[reader];
    if (reader > place) {
      graph.remove(reader);
      graph.insert_before(place, of_another_pass);
    }
    return of_another_pass.outputs[0];
  }
  for (const ValueId part : std::span(parts).subspan(1)) shape[axis] += graph.type(part).shape[axis];
  return graph.insert_before(place, std::make_shared<ops::Concatenate>(axis), parts, shape);
}

// The first sibling, with the filters of them all.
Draft widened(const Siblings& siblings) {
  Draft merged = siblings[0];
  for (const Draft& conv : std::span(siblings).subspan(1)) merged.op.shape.out_channels += conv.op.shape.out_channels;
  return merged;
}

// Runs `merged` before `place`, and slices each sibling's result from it.
void share_out(Rewriter& graph, int place, const Draft& merged, const Siblings& siblings, int axis) {
  Shape shape = graph.type(merged.outputs[0]).shape;
  axis = resolve_axis(axis, shape);
  shape[axis] = merged.op.shape.out_channels;
  const ValueId all = graph.insert_before(place, std::make_shared<Convolution>(merged.op), merged.inputs, shape);
  int begin = 0;
  for (const Draft& conv : siblings) {
    const int end = begin + conv.op.shape.out_channels;
    graph.remove(conv.place);
    graph.insert_before(place, {ops::slicing(shape, {axis, begin, end}), {all}, conv.outputs});
    begin = end;
  }
}

// Has `value` ready before `place`, by repeating there the few steps that fold batch norm into weights.
bool bring_forward(Rewriter& graph, int place, ValueId& value, int most_steps = 12) {
  if (graph.producer(value) < place) return true;
  Instruction step = graph[graph.producer(value)];
  if (most_steps == 0 || (step.as<ops::Elementwise>() == nullptr && step.as<ops::Reshape>() == nullptr)) return false;
  for (ValueId& input : step.inputs) {
    if (!bring_forward(graph, place, input, most_steps - 1)) return false;
  }
  value = graph.insert_before(place, step.operation, step.inputs, graph.type(value).shape);
  return true;
}

bool is_sum(const Rewriter& graph, int place) {
  const Instruction& sum = graph[place];
  return applies(sum, kernels::Function::kAdd) && graph.type(sum.inputs[0]) == graph.type(sum.inputs[1]);
}

// The terms of a sum of sums whose parts nothing else reads.
Values terms_of(const Rewriter& graph, int place) {
  Values terms = graph[place].inputs;
  for (std::size_t i = 0; i < terms.size();) {
    const int source = graph.private_producer(terms[i]);
    if (is_sum(graph, source)) {
      terms[i] = graph[source].inputs[0];
      terms.push_back(graph[source].inputs[1]);
    } else {
      ++i;
    }
  }
  return terms;
}

}  // namespace

void merge_siblings(Rewriter& graph, int place, const Device& /*device*/) {
  Siblings siblings = siblings_of(graph, place, ConvPass::kForward);
  std::ranges::sort(siblings, std::greater(), &Draft::place);  // as their gradients come, which share the stack
  if (siblings.size() < 2 || siblings.back().place != place) return;
  for (Draft& conv : siblings) {
    for (const int input : {Convolution::kSecond, Convolution::kBias}) {
      if (!bring_forward(graph, place, conv.inputs[input])) return;
    }
  }
  // A result that starts a concatenation can stay where it is written, if the others lie before it.
  std::ranges::stable_partition(siblings, [&](const Draft& conv) {
    const int reader = graph.readers(conv.outputs[0]).front();
    return graph[reader].as<ops::Concatenate>() == nullptr || graph[reader].inputs[0] != conv.outputs[0];
  });
  Draft merged = widened(siblings);
  for (const int input : {Convolution::kSecond, Convolution::kBias}) {
    merged.inputs[input] = stack(graph, place, siblings, input, 0);
  }
  share_out(graph, place, merged, siblings, -1);
}

// A sum of data gradients is one data gradient, which sums over the filters of them all.
void merge_data_gradients(Rewriter& graph, int place, const Device& /*device*/) {
  if (!is_sum(graph, place)) return;
  const ValueId total = graph[place].outputs[0];
  if (graph.readers(total).size() == 1 && is_sum(graph, graph.readers(total)[0])) return;

  Siblings siblings;
  Values others;
  for (const ValueId term : terms_of(graph, place)) {
    const std::optional<Draft> conv = pointwise(graph, graph.private_producer(term), ConvPass::kDataGradient);
    const bool bare = conv && conv->inputs[Convolution::kBias] == kAbsent && conv->op.activation == kernels::kIdentity;
    if (bare && (siblings.empty() || are_alike(*conv, siblings[0]))) {
      siblings.push_back(*conv);
    } else {
      others.push_back(term);
    }
  }
  if (siblings.size() < 2) return;

  std::ranges::sort(siblings, {}, &Draft::place);
  Draft merged = widened(siblings);
  merged.inputs[Convolution::kFirst] = stack(graph, place, siblings, Convolution::kFirst, -1);
  merged.inputs[Convolution::kSecond] = stack(graph, place, siblings, Convolution::kSecond, 0);
  Instruction last{std::make_shared<Convolution>(merged.op), merged.inputs, {total}};
  for (const ValueId term : others) {
    const ValueId partial = graph.insert_before(place, last.operation, last.inputs, graph.type(total).shape);
    last = {graph[place].operation, {term, partial}, {total}};
  }
  graph.replace(place, last);
}

void merge_weight_gradients(Rewriter& graph, int place, const Device& /*device*/) {
  Siblings siblings = siblings_of(graph, place, ConvPass::kWeightGradient);
  std::ranges::sort(siblings, {}, &Draft::place);
  if (siblings.size() < 2 || siblings.back().place != place) return;
  for (const Draft& conv : siblings) {
    const auto too_early = [&](int reader) { return graph[reader].operation && reader < place; };
    if (std::ranges::any_of(graph.readers(conv.outputs[0]), too_early)) return;
  }
  Draft merged = widened(siblings);
  merged.inputs[Convolution::kSecond] = stack(graph, place, siblings, Convolution::kSecond, -1);
  share_out(graph, place, merged, siblings, 0);
}

}  // namespace signet::compiler
