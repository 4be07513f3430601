#include "weights/feature_order.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/node.hpp"
#include "engine/ops/convolution.hpp"
#include "engine/ops/elementwise.hpp"
#include "engine/ops/rearrange.hpp"
#include "engine/ops/reduce.hpp"

namespace signet::weights {
namespace {

// It lacks the nodes whose order is PyTorch's too.
using Orders = std::map<const Node*, FeatureOrder>;

template <class Kind>
const Kind* made_by(const Tensor& x) {
  return dynamic_cast<const Kind*>(x.node()->operation.get());
}

int features_of(const Tensor& x) { return x.rank() == 0 ? 1 : x.size(-1); }

std::runtime_error unknown_order(const Tensor& y) {
  return std::runtime_error(fmt::format(
      "cannot be loaded, as the order that PyTorch gives the features is not known after the {} of {} to {}",
      y.node()->operation->name(), to_string(y.node()->inputs[0].shape()), to_string(y.shape())));
}

// Whoever transposes a picture before flattening it has chosen the order.
bool is_transposed(Tensor x) {
  while (made_by<ops::Elementwise>(x) != nullptr) {
    x = Tensor(*std::ranges::max_element(x.node()->inputs, {}, &Tensor::count));
  }
  const auto* gather = made_by<ops::Gather>(x);
  return gather != nullptr && std::holds_alternative<ops::Gather::Transpose>(gather->kind);
}

void follow_reshape(const Tensor& x, const Tensor& y, Orders& orders) {
  const int channels = features_of(x), features = features_of(y);
  if (channels == features || channels == 1 || features == 1) return;
  if (x.rank() == 2 && y.rank() > 3) throw unknown_order(y);
  if (x.rank() < 3 || y.rank() > 3 || is_transposed(x)) return;
  // With three axes it may be a sequence, whose features PyTorch has last, or a row of pixels.
  if (x.rank() == 3 || features % channels != 0) throw unknown_order(y);
  FeatureOrder& order = orders[y.node().get()];
  for (int i = 0; i < features; ++i) order.push_back(i % channels * (features / channels) + i / channels);
}

void follow_concatenation(const Tensor& y, Orders& orders) {
  FeatureOrder& order = orders[y.node().get()];
  for (const Tensor& part : y.node()->inputs) {
    const auto own = orders.find(part.node().get());
    const auto first = static_cast<int>(order.size());
    for (int i = 0; i < part.size(-1); ++i) order.push_back(first + (own == orders.end() ? i : own->second[i]));
  }
}

// For an operation that leaves each feature in its place. Vectors that it applies, such as a batch norm's, follow suit.
void pass_on(const FeatureOrder& order, const Tensor& y, Orders& orders) {
  if (features_of(y) != std::ssize(order)) throw unknown_order(y);
  for (const Tensor& input : y.node()->inputs) {
    if (!input || features_of(input) == 1) continue;
    if (input.rank() == 1) {
      for (const std::shared_ptr<Node>& node : history_of({&input, 1})) {
        if (node->types[0].shape == input.shape()) orders.try_emplace(node.get(), order);
      }
    }
    if (orders[input.node().get()] != order) throw unknown_order(y);
  }
  orders[y.node().get()] = order;
}

void follow(const Tensor& y, Orders& orders) {
  const std::vector<Tensor>& inputs = y.node()->inputs;
  const auto flattened = std::ranges::find_if(inputs, [&](const Tensor& x) { return orders.contains(x.node().get()); });
  if (flattened == inputs.end()) {
    if (made_by<ops::Reshape>(y) != nullptr) follow_reshape(inputs[0], y, orders);
    return;
  }
  const FeatureOrder& order = orders.at(flattened->node().get());
  const auto* concatenation = made_by<ops::Concatenate>(y);
  const auto* reduction = made_by<ops::Reduce>(y);
  if (made_by<ops::Convolution>(y) != nullptr) {
    if (orders.try_emplace(inputs[ops::Convolution::kSecond].node().get(), order).first->second != order) {
      throw unknown_order(y);
    }
  } else if (concatenation != nullptr && concatenation->axis == y.rank() - 1) {
    follow_concatenation(y, orders);
  } else if (reduction == nullptr || reduction->end < flattened->rank()) {
    pass_on(order, y, orders);
  }
}

}  // namespace

std::map<std::string, FeatureOrder> torch_feature_orders(const Model& model) {
  if (model.architecture().is_detector()) return {};
  Parameters parameters = model.parameters();
  Layers layers(parameters, Mode::kInference);
  const Tensor features = model.features(layers, Tensor::input(model.input().prepared_shape(1)));
  if (!model.classes().empty()) model.head(layers, features);

  Orders orders;
  for (const std::shared_ptr<Node>& node : history_of(layers.outputs())) follow({node, 0}, orders);
  std::map<std::string, FeatureOrder> by_name;
  for (const auto& [name, parameter] : parameters.named()) {
    if (const auto found = orders.find(parameter.node().get()); found != orders.end()) by_name[name] = found->second;
  }
  return by_name;
}

}  // namespace signet::weights
