#include <algorithm>
#include <cstdint>
#include <map>

#include "engine/compile/passes.hpp"

namespace signet::compiler {
namespace {

// How often a value changes. It changes as often as the most changeable thing that it is computed from.
enum class Changes : std::uint8_t { kNever, kWithVariables, kEachRun };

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

}  // namespace

Graph split_off_derived(Graph& graph, const Device& device) {
  const std::vector<Changes> changes = classify(graph);
  Graph derivation{graph.values, graph.instructions};
  std::map<ValueId, ValueId> kept;
  for (Instruction& instruction : graph.instructions) {
    if (changes[instruction.outputs[0]] != Changes::kEachRun) continue;
    for (ValueId& input : instruction.inputs) {
      if (input == kAbsent || graph.values[input].leaf || changes[input] != Changes::kWithVariables) continue;
      if (!kept.contains(input)) {
        const Variable copy(device, graph.values[input].type);
        kept[input] = graph.add_value(copy.type(), copy);
        derivation.updates.push_back({derivation.add_value(copy.type(), copy), input});
      }
      input = kept[input];
    }
  }
  graph.prune();
  derivation.prune();
  return derivation;
}

}  // namespace signet::compiler
