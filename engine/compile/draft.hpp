#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "engine/compile/rewriter.hpp"
#include "engine/ops/convolution.hpp"

namespace signet::compiler {

// A copy of a convolution's instruction, which a rule changes and puts back.
struct Draft {
  using Convolution = ops::Convolution;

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

  bool has_only_bias_and_activation() const {
    const auto absent = [](ValueId input) { return input == kAbsent; };
    return outputs.size() == 1 && std::all_of(inputs.begin() + Convolution::kBias + 1, inputs.end(), absent);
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

}  // namespace signet::compiler
