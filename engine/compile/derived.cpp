#include <algorithm>
#include <cstdint>
#include <map>

#include "engine/compile/passes.hpp"
#include "engine/ops/optimizer_steps.hpp"

namespace signet::compiler {
namespace {

// A new Variable that the derivation sets to `value`.
Variable keep(Graph& derivation, ValueId value, const Device& device) {
  Variable copy(device, derivation.values[value].type);
  derivation.updates.push_back({derivation.add_value(copy.type(), copy), value});
  return copy;
}

// The optimizer has each new weight in a register, so it can keep the bf16 copy up to date for the next step.
void round_in_optimizer(Graph& graph, Graph& derivation, const Device& device) {
  std::map<ValueId, ValueId> updated;
  for (const Assignment& update : graph.updates) updated[update.value] = update.variable;
  std::map<ValueId, Instruction*> step_of;
  for (Instruction& step : graph.instructions) {
    if (step.as<ops::OptimizerStep>() != nullptr && updated.contains(step.outputs[0])) {
      step_of[updated[step.outputs[0]]] = &step;
    }
  }
  for (Instruction& instruction : graph.instructions) {
    const ValueId rounded = instruction.outputs[0];
    const TensorType type = graph.values[rounded].type;
    if (instruction.operation->name() != "copy" || type.element != DType::kBfloat16) continue;
    const auto step = step_of.extract(instruction.inputs[0]);
    if (!step) continue;
    graph.values[rounded].leaf = keep(derivation, rounded, device);
    graph.updates.push_back({rounded, step.mapped()->outputs.emplace_back(graph.add_value(type))});
    instruction = {};
  }
}

}  // namespace

std::vector<Changes> classify(const Graph& graph) {
  std::vector<Changes> changes;
  changes.reserve(graph.values.size());
  for (const Value& value : graph.values) {
    changes.push_back(value.variable() != nullptr ? Changes::kWithVariables : Changes::kNever);
  }
  for (const ValueId input : graph.inputs) changes[input] = Changes::kEachRun;
  for (const Assignment& update : graph.updates) changes[update.variable] = Changes::kEachRun;
  for (const Instruction& instruction : graph.instructions) {
    Changes most = Changes::kNever;
    for (const ValueId input : instruction.inputs) {
      if (input != kAbsent) most = std::max(most, changes[input]);
    }
    for (const ValueId output : instruction.outputs) changes[output] = most;
  }
  return changes;
}

Graph split_off_derived(Graph& graph, const Device& device) {
  const std::vector<Changes> changes = classify(graph);
  Graph derivation{graph.values, graph.instructions};
  std::map<ValueId, ValueId> kept;
  for (Instruction& instruction : graph.instructions) {
    if (changes[instruction.outputs[0]] != Changes::kEachRun) continue;
    for (ValueId& input : instruction.inputs) {
      if (input == kAbsent || graph.values[input].leaf || changes[input] != Changes::kWithVariables) continue;
      if (!kept.contains(input))
        kept[input] = graph.add_value(graph.values[input].type, keep(derivation, input, device));
      input = kept[input];
    }
  }
  round_in_optimizer(graph, derivation, device);
  graph.prune();
  derivation.prune();
  return derivation;
}

}  // namespace signet::compiler
