#include "engine/compile/rewriter.hpp"

namespace signet::compiler {

Rewriter::Rewriter(Graph& graph)
    : graph_(graph), producers_(graph.values.size(), kOutside), readers_(graph.values.size()) {
  for (int place = 0; place < std::ssize(graph.instructions); ++place) enter(place);
  for (const ValueId value : graph.results()) readers_[value].push_back(kOutside);
}

int Rewriter::private_producer(ValueId value) const {
  const int place = producer(value);
  return place != kOutside && readers_[value].size() == 1 && (*this)[place].outputs[0] == value ? place : kOutside;
}

void Rewriter::replace(int place, Instruction instruction) {
  for (const ValueId value : (*this)[place].inputs) {
    if (value != kAbsent) std::erase(readers_[value], place);
  }
  graph_.instructions[place] = std::move(instruction);
  enter(place);
}

void Rewriter::enter(int place) {
  for (const ValueId value : (*this)[place].inputs) {
    if (value != kAbsent) readers_[value].push_back(place);
  }
  for (const ValueId value : (*this)[place].outputs) producers_[value] = place;
}

}  // namespace signet::compiler
