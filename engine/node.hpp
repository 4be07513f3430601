// The lazy graph behind Tensor.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/tensor.hpp"

namespace signet {

class Operation;
class VariableStorage;

// One of four things: an operation on other tensors, a constant, a Variable or, with none of these, an input.
struct Node {
  explicit Node(std::vector<TensorType> result_types);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  // Nodes are numbered as they are made, so every node comes after those that it reads.
  const std::uint64_t serial;
  const std::vector<TensorType> types;  // one for each result

  std::shared_ptr<const Operation> operation;
  std::vector<Tensor> inputs;  // an optional input that is left out is an empty Tensor
  std::string layer;           // see assign_to_layer()

  std::vector<Bytes> constants;  // one for each result
  // What an evaluated node was computed from, so that grad() can refuse a gradient that it would miss a part of.
  std::vector<std::weak_ptr<Node>> forgotten;

  std::shared_ptr<VariableStorage> variable;
};

std::vector<Tensor> results_of(const std::shared_ptr<Node>& node);

// The nodes of these tensors and all that they are computed from, in the order in which they were made.
std::vector<std::shared_ptr<Node>> history_of(std::span<const Tensor> tensors);

}  // namespace signet
