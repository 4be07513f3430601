// The form in which the compiler's passes see a computation: numbered values, and instructions in running order.
#pragma once

#include <memory>
#include <vector>

#include "engine/operation.hpp"
#include "engine/variable.hpp"
#include "engine/variable_storage.hpp"

namespace signet::compiler {

using ValueId = int;
inline constexpr ValueId kAbsent = -1;  // an optional input that is left out

struct Value {
  TensorType type;
  Tensor leaf;        // the input, constant or Variable, unless an instruction computes it
  std::string layer;  // of the operation that was written for it, if any

  VariableStorage* variable() const;
};

struct Instruction {
  std::shared_ptr<const Operation> operation;
  std::vector<ValueId> inputs, outputs;

  template <class Op>
  const Op* as() const {
    return dynamic_cast<const Op*>(operation.get());
  }
};

struct Assignment {
  ValueId variable, value;
};

struct Graph {
  std::vector<Value> values;
  std::vector<Instruction> instructions;
  std::vector<ValueId> inputs, outputs;
  std::vector<Assignment> updates;

  ValueId add_value(TensorType type, Tensor leaf = {});
  // An instruction that copies `source` to a new value, as `element`. The caller puts it in its place.
  Instruction copy_of(ValueId source, DType element);
  // The outputs, and the new values of the Variables.
  std::vector<ValueId> results() const;
  // Drops the instructions that no result depends on, and those whose operation is null.
  void prune();
};

// Instructions keep the order in which their nodes were made, which for a gradient frees memory layer by layer.
Graph trace(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, const std::vector<Update>& updates);

}  // namespace signet::compiler
