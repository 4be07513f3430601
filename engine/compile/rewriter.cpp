#include "engine/compile/rewriter.hpp"

namespace signet::compiler {

Rewriter::Rewriter(Graph& graph)
    : graph_(graph), producers_(graph.values.size(), kOutside), readers_(graph.values.size()) {
  for (int place = 0; place < std::ssize(graph.instructions); ++place) enter(place);
  for (const ValueId value : graph.results()) readers_[value].push_back(kOutside);
}

int Rewriter::private_producer(ValueId value) const {
  const int place = producer(value);
  const Instruction& source = (*this)[place];
  return source.operation && readers_[value].size() == 1 && source.outputs[0] == value ? place : kOutside;
}

void Rewriter::replace(int place, Instruction instruction) {
  for (const ValueId value : (*this)[place].inputs) {
    if (value != kAbsent) std::erase(readers_[value], place);
  }
  graph_.instructions[place] = std::move(instruction);
  enter(place);
}

ValueId Rewriter::insert_before(int place, std::shared_ptr<const Operation> operation, std::vector<ValueId> inputs,
                                Shape shape) {
  const ValueId result = graph_.add_value({std::move(shape)});
  producers_.push_back(kOutside);
  readers_.emplace_back();
  insert_before(place, {std::move(operation), std::move(inputs), {result}});
  return result;
}

void Rewriter::insert_before(int place, Instruction instruction) {
  for (const ValueId value : instruction.inputs) {
    if (value != kAbsent) readers_[value].push_back(kOutside);
  }
  inserted_.emplace(place, std::move(instruction));
}

void Rewriter::finish() {
  std::vector<Instruction> merged;
  auto next = inserted_.begin();
  for (int place = 0; place < std::ssize(graph_.instructions); ++place) {
    for (; next != inserted_.end() && next->first == place; ++next) merged.push_back(next->second);
    merged.push_back(graph_.instructions[place]);
  }
  graph_.instructions = std::move(merged);
  graph_.prune();
}

void Rewriter::enter(int place) {
  for (const ValueId value : (*this)[place].inputs) {
    if (value != kAbsent) readers_[value].push_back(place);
  }
  for (const ValueId value : (*this)[place].outputs) producers_[value] = place;
}

}  // namespace signet::compiler
