#include "engine/layer_names.hpp"

#include <map>
#include <set>

#include "engine/node.hpp"
#include "engine/ops/elementwise.hpp"

namespace signet {
namespace {

// The layer that a node carries on, or none.
std::string continued_layer(const Node& node) {
  if (dynamic_cast<const ops::Elementwise*>(node.operation.get()) == nullptr) return {};
  std::set<std::string> sources;
  for (const Tensor& input : node.inputs) {
    if (input.node()->constants.empty()) sources.insert(input.node()->layer);
  }
  return sources.size() == 1 ? *sources.begin() : std::string();
}

}  // namespace

void assign_to_layer(const std::string& layer, const Tensor& y) {
  std::map<std::uint64_t, Node*> loose;  // in the order in which they were made
  for (std::vector<Node*> pending{y.node().get()}; !pending.empty();) {
    Node* node = pending.back();
    pending.pop_back();
    if (node == nullptr || !node->operation || !node->layer.empty() || !loose.emplace(node->serial, node).second) {
      continue;
    }
    for (const Tensor& input : node->inputs) pending.push_back(input.node().get());
  }
  for (const auto& [serial, node] : loose) {
    const std::string earlier = continued_layer(*node);
    node->layer = earlier.empty() ? layer : earlier;
  }
}

}  // namespace signet
