#include "engine/compile/graph.hpp"

#include <algorithm>
#include <functional>
#include <ranges>
#include <set>
#include <unordered_map>

#include "engine/node.hpp"
#include "engine/ops/rearrange.hpp"

namespace signet::compiler {
namespace {

bool is_input(const Node& node) { return !node.operation && !node.variable && node.constants.empty(); }

void check_interface(const std::vector<Tensor>& inputs, const std::vector<Update>& updates,
                     const std::vector<std::shared_ptr<Node>>& history) {
  std::set<const Node*> listed;
  for (const Tensor& input : inputs) {
    if (!input || !is_input(*input.node()) || !listed.insert(input.node().get()).second) {
      throw std::invalid_argument("compile: each input must come from Tensor::input, and be listed once");
    }
  }
  for (const std::shared_ptr<Node>& node : history) {
    if (is_input(*node) && !listed.contains(node.get())) {
      throw std::invalid_argument("the result depends on an input of shape " + to_string(node->types[0].shape) +
                                  " that has no value; list it among the inputs of compile()");
    }
  }
  for (const auto& [variable, value] : updates) {
    if (variable.type() != value.type()) {
      throw ShapeError("compile: a " + to_string(variable.type().element) + " Variable of shape " +
                       to_string(variable.shape()) + " cannot take " + to_string(value.type().element) + " " +
                       to_string(value.shape()));
    }
    if (!listed.insert(variable.node().get()).second)
      throw std::invalid_argument("compile: a Variable is updated twice");
  }
}

}  // namespace

VariableStorage* Value::variable() const { return leaf ? leaf.node()->variable.get() : nullptr; }

ValueId Graph::add_value(TensorType type, Tensor leaf) {
  values.push_back({std::move(type), std::move(leaf)});
  return static_cast<ValueId>(values.size()) - 1;
}

Instruction Graph::copy_of(ValueId source, DType element) {
  return {std::make_shared<ops::Copy>(), {source}, {add_value({values[source].type.shape, element})}};
}

std::vector<ValueId> Graph::results() const {
  std::vector<ValueId> ids = outputs;
  for (const Assignment& update : updates) ids.push_back(update.value);
  return ids;
}

void Graph::prune() {
  std::vector<bool> needed(values.size());
  for (const ValueId id : results()) needed[id] = true;
  for (Instruction& instruction : std::views::reverse(instructions)) {
    if (std::ranges::none_of(instruction.outputs, [&](ValueId id) { return needed[id]; })) instruction = {};
    for (const ValueId id : instruction.inputs) {
      if (id != kAbsent) needed[id] = true;
    }
  }
  std::erase_if(instructions, [](const Instruction& instruction) { return !instruction.operation; });
}

Graph trace(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, const std::vector<Update>& updates) {
  std::vector<Tensor> roots = inputs;
  roots.insert(roots.end(), outputs.begin(), outputs.end());
  for (const Update& update : updates) roots.insert(roots.end(), {update.variable, update.value});
  if (std::ranges::any_of(roots, std::logical_not()))
    throw ShapeError("compile: a tensor is empty: nothing was assigned to it");
  const std::vector<std::shared_ptr<Node>> history = history_of(roots);
  check_interface(inputs, updates, history);

  Graph graph;
  std::unordered_map<const Node*, ValueId> first_result;
  const auto id_of = [&](const Tensor& tensor) {
    return tensor ? first_result.at(tensor.node().get()) + tensor.output() : kAbsent;
  };
  for (const std::shared_ptr<Node>& node : history) {
    Instruction instruction{node->operation};
    std::ranges::transform(node->inputs, std::back_inserter(instruction.inputs), id_of);
    for (const Tensor& result : results_of(node)) {
      instruction.outputs.push_back(graph.add_value(result.type(), node->operation ? Tensor() : result));
      graph.values.back().layer = node->layer;
    }
    first_result[node.get()] = instruction.outputs.front();
    if (node->operation) graph.instructions.push_back(std::move(instruction));
  }
  std::ranges::transform(inputs, std::back_inserter(graph.inputs), id_of);
  std::ranges::transform(outputs, std::back_inserter(graph.outputs), id_of);
  for (const Update& update : updates) graph.updates.push_back({id_of(update.variable), id_of(update.value)});
  return graph;
}

}  // namespace signet::compiler
