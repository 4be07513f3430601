#include "tasks/inspect/pass.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/grad.hpp"
#include "engine/layer_names.hpp"
#include "io/names.hpp"

namespace signet::tasks {
namespace {

Tensor size_of(const Tensor& x) { return sqrt(mean(square(x))); }

// Selvaraju et al.: each channel counts by its mean gradient, and only the evidence for the class is kept. The mean is
// over a clip's time too, unless the network takes the frames one by one.
Tensor grad_cam(const Tensor& x, const Tensor& gradient) {
  const Tensor weights = mean(gradient, x.rank() == 5 ? std::vector{1, 2, 3} : std::vector{1, 2}, Reduced::kKeep);
  return relu(sum(x * weights, {-1}, Reduced::kKeep));
}

Tensor best_objectness(const std::vector<YoloHead>& heads) {
  std::vector<Tensor> logits;
  for (const YoloHead& head : heads) {
    const Tensor predictions = reshape(head.raw, {-1, head.raw.size(-1) / static_cast<int>(head.mask.size())});
    logits.push_back(slice(predictions, 1, kernels::kObjectness, kernels::kObjectness + 1));
  }
  return max(concatenate(logits, 0));
}

}  // namespace

Pass::Pass(Model& model, const Tensor& sample, std::optional<int> label) {
  Layers layers(model.parameters(), Mode::kInference);
  const Tensor x = model.prepare(layers, sample, {});
  Tensor score;
  if (model.architecture().is_detector()) {
    heads_ = model.yolo_heads(layers, x);
    score = best_objectness(heads_);
  } else {
    logits_ = model.head(layers, model.features(layers, x));
    const Tensor chosen = label ? Tensor(static_cast<float>(*label)) : argmax(logits_);
    score = sum(logits_ * one_hot(chosen, logits_.size(1)));
  }
  assign_to_layer("score", score);
  stages_ = stages_of(layers, score);

  for (const auto& [name, parameter] : model.parameters().named()) named_[name] = parameter;
  for (std::size_t i = 0; i < layers.outputs().size(); ++i) named_[layers.summary()[i].name] = layers.outputs()[i];
  for (const Stage& stage : stages_) {
    if (stage.recipe && stage.recipe->weights) named_[stage.name + ".sum"] = named_[stage.name];
    named_[stage.name] = stage.output;
  }
  add_gradients(score, model.parameters());
}

void Pass::add_gradients(const Tensor& score, const Parameters& parameters) {
  std::vector<std::string> names;
  std::vector<Tensor> tensors;
  for (const auto& [name, tensor] : named_) {
    names.push_back(name);
    tensors.push_back(tensor);
  }
  // Whatever nothing asks for is never computed.
  for (int i = 0; const Tensor& gradient : grad(score, tensors)) named_["grad:" + names[i++]] = gradient;

  for (const Stage& stage : stages_) {
    Measures& measures = measures_.emplace_back();
    if (stage.kind == "input") continue;
    const Tensor& gradient = named_.at("grad:" + stage.name);
    measures.gradient_size = size_of(gradient);
    if (parameters.named().contains(stage.name + ".weight")) {
      measures.weight_gradient_size = size_of(named_.at("grad:" + stage.name + ".weight"));
    }
    if (const kernels::Dims size = Volume(stage.output.shape()).size; size.h * size.w > 1) {
      measures.grad_cam = named_["cam:" + stage.name] = grad_cam(stage.output, gradient);
    }
    if (!stage.gates) continue;
    named_[stage.name + ".gates"] = stage.gates;
    named_[stage.name + ".cells"] = stage.cells;
  }
}

Tensor Pass::named(const std::string& name) const {
  if (const auto found = named_.find(name); found != named_.end()) return found->second;
  std::vector<std::string> layers;
  layers.reserve(stages_.size());
  for (const Stage& stage : stages_) layers.push_back(stage.name);
  throw std::invalid_argument(
      fmt::format("this model has no tensor '{}'. Give a layer, such as {}; or LAYER.weight, grad:LAYER or cam:LAYER. "
                  "The page lists the names of each layer",
                  name, io::some_of(layers, 6)));
}

void Pass::run(const std::vector<Tensor>& more) {
  std::vector<Tensor> outputs;
  const auto keep = [&](const Tensor& tensor) {
    if (tensor && outputs_.try_emplace({tensor.node().get(), tensor.output()}, outputs.size()).second) {
      outputs.push_back(tensor);
    }
  };
  std::ranges::for_each(more, keep);
  for (const Measures& measures : measures_) {
    std::ranges::for_each(std::array{measures.gradient_size, measures.weight_gradient_size, measures.grad_cam}, keep);
  }
  for (const Stage& stage : stages_) {
    std::ranges::for_each(std::array{stage.output, stage.gates, stage.cells}, keep);
    if (!stage.recipe) continue;
    keep(stage.recipe->input);
    for (const Finish& finish : stage.recipe->finishes) keep(finish.operand);
  }
  program_ = compile({}, outputs);
  program_->run();
}

std::vector<float> Pass::values(const Tensor& tensor) const {
  const auto found = outputs_.find({tensor.node().get(), tensor.output()});
  return found == outputs_.end() ? tensor.values() : program_->output(found->second);
}

}  // namespace signet::tasks
