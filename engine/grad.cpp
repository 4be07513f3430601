#include "engine/grad.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "engine/layer_names.hpp"
#include "engine/node.hpp"
#include "engine/operation.hpp"
#include "engine/ops.hpp"

namespace signet {
namespace {

void require_float(const Tensor& tensor) {
  if (tensor.type().element == DType::kFloat32) return;
  throw ShapeError("grad: a " + to_string(tensor.type().element) + " tensor has no gradient");
}

// Gradients are kept by node, for its first result. The others are such as a batch norm's running statistics.
void require_first_result(const Tensor& tensor) {
  if (tensor.output() == 0) return;
  const Operation* operation = tensor.node()->operation.get();
  throw std::invalid_argument("grad: only the first result of " +
                              (operation != nullptr ? operation->name() : "an operation") + " has a gradient");
}

// The nodes through which a change to one of `tensors` can travel.
std::unordered_set<const Node*> dependents(const std::vector<Tensor>& tensors,
                                           const std::vector<std::shared_ptr<Node>>& history) {
  std::unordered_set<const Node*> nodes;
  for (const Tensor& tensor : tensors) {
    require_float(tensor);
    require_first_result(tensor);
    nodes.insert(tensor.node().get());
  }
  for (const std::shared_ptr<Node>& node : history) {
    if (std::ranges::any_of(node->forgotten, [&](const auto& source) { return nodes.contains(source.lock().get()); })) {
      throw std::invalid_argument(
          "grad: a tensor on the way to the loss was evaluated, and so let go of its history; call grad() before "
          "asking for values");
    }
    const bool reads_one =
        std::ranges::any_of(node->inputs, [&](const Tensor& input) { return nodes.contains(input.node().get()); });
    if (reads_one && node->types.front().element == DType::kFloat32) nodes.insert(node.get());
  }
  return nodes;
}

}  // namespace

std::vector<Tensor> grad(const Tensor& loss, const std::vector<Tensor>& tensors) {
  if (loss.count() != 1)
    throw ShapeError("grad: the loss must be one number, but has shape " + to_string(loss.shape()));
  require_float(loss);
  require_first_result(loss);
  assign_to_layer("loss", loss);
  const std::vector<std::shared_ptr<Node>> history = history_of({&loss, 1});
  const std::unordered_set<const Node*> wanted = dependents(tensors, history);

  // Going backwards, a node is reached only after everything that reads it, so its gradient is complete.
  std::unordered_map<const Node*, Tensor> gradients{{loss.node().get(), full(loss.shape(), 1)}};
  for (const std::shared_ptr<Node>& node : std::views::reverse(history)) {
    const Backward backward{node->inputs, results_of(node), gradients[node.get()]};
    for (int i = 0; backward.dy && i < std::ssize(backward.inputs); ++i) {
      const Tensor& input = backward.inputs[i];
      if (!wanted.contains(input.node().get()) || input.type().element != DType::kFloat32) continue;
      if (const Tensor part = node->operation->gradient(backward, i)) {
        require_first_result(input);
        Tensor& total = gradients[input.node().get()];
        total = total ? total + part : part;
        assign_to_layer(node->layer, total);
      }
    }
  }

  std::vector<Tensor> results;
  results.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    const Tensor& found = gradients[tensor.node().get()];
    results.push_back(found ? found : full(tensor.shape(), 0));
  }
  return results;
}

}  // namespace signet
