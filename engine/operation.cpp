#include "engine/operation.hpp"

#include "engine/node.hpp"

namespace signet {

Tensor Operation::gradient(const Backward& /*backward*/, int /*input*/) const {
  throw std::invalid_argument("grad: " + name() + " has no gradient");
}

std::vector<Tensor> add_node(std::shared_ptr<const Operation> operation, std::vector<Tensor> inputs,
                             std::vector<TensorType> results) {
  const auto node = std::make_shared<Node>(std::move(results));
  node->operation = std::move(operation);
  node->inputs = std::move(inputs);
  return results_of(node);
}

Tensor add_node(std::shared_ptr<const Operation> operation, std::vector<Tensor> inputs, Shape shape, DType element) {
  return add_node(std::move(operation), std::move(inputs), std::vector{TensorType{std::move(shape), element}}).front();
}

}  // namespace signet
