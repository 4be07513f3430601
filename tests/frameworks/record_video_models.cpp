// Writes down a pass through a network for clips, with all that another framework needs to repeat it.
//
//   record-video-models NETWORK IN OUT
//
// NETWORK is a model file, `mobilenet-lstm` for that model's part after MobileNet, or `lstm` for two LSTMs with true
// sigmoids. IN holds `x`. OUT gets `logits`, and `alone`, which is the same from batches of one. If IN holds `labels`
// too, OUT also gets the weights and a training pass: `loss`, each dropout's mask, each layer's result as `y.NAME`,
// and the gradients as `d.NAME`.

#include <fmt/core.h>

#include <deque>

#include "engine/grad.hpp"
#include "engine/node.hpp"
#include "engine/operation.hpp"
#include "engine/program.hpp"
#include "weights/model_file.hpp"
#include "weights/tensor_file.hpp"

namespace signet {
namespace {

Tensor sigmoid_lstms(Layers& layers, Tensor x, const NetworkSettings& /*settings*/) {
  for (const char* name : {"lstm_1", "lstm_2"}) x = layers.lstm(name, x, x.size(2));
  return flatten(slice(x, 1, x.size(1) - 1, x.size(1)));
}

Model model_for(const std::string& network, const Tensor& x, const Device& device) {
  if (network.ends_with(".safetensors")) return weights::load_model(network, device);
  Architecture architecture = mobilenet_lstm();
  set_width(architecture, x.size(-1) / 1024.0);
  if (network == "lstm") architecture.body = sigmoid_lstms;
  return {architecture, numbered_classes(5), architecture.input, device};
}

Tensor logits_of(const Model& model, Layers& layers, const Tensor& x) {
  return model.head(layers, model.architecture().body(layers, x, model.architecture().settings));
}

void add_training_pass(Model& model, const Tensor& x, const Tensor& labels, std::map<std::string, Tensor>& record) {
  Layers layers(model.parameters(), Mode::kTraining);
  const Tensor loss = record["loss"] = mean(cross_entropy(logits_of(model, layers, x), labels));
  // A Program of their own leaves the pass with the gradients free to fuse these away, as training does.
  Program forward = compile({}, layers.outputs());
  forward.run();
  for (int i = 0; const LayerSummary& layer : layers.summary()) {
    record["y." + layer.name] = Tensor(layer.output, forward.output(i++));
  }
  std::vector<std::string> names{"x"};
  std::vector<Tensor> tensors{x};
  for (const auto& [name, weight] : model.parameters().named()) {
    if (model.parameters().is_frozen(layer_of(name))) continue;
    names.push_back(name);
    tensors.push_back(record[name] = weight);
  }
  for (int i = 0; const Tensor& gradient : grad(loss, tensors)) record["d." + names[i++]] = gradient;
  // A dropout's gradient rule applies its mask.
  for (int i = 0; const std::shared_ptr<Node>& node : history_of({&loss, 1})) {
    if (!node->operation || node->operation->name() != "dropout") continue;
    record[fmt::format("mask{}", i++)] =
        node->operation->gradient({node->inputs, {}, full(node->types[0].shape, 1)}, 0);
  }
}

void record(const std::string& network, const std::string& in, const std::string& out, const Device& device) {
  std::map<std::string, Tensor> given, record;
  const weights::TensorFile file = weights::read_tensors(in);
  for (const weights::NamedTensor& tensor : file.tensors) {
    given[tensor.name] = Tensor({tensor.shape.begin(), tensor.shape.end()}, weights::floats_of(tensor));
  }
  const Tensor x = given.at("x");
  Model model = model_for(network, x, device);
  Layers layers(model.parameters(), Mode::kInference);
  record["logits"] = logits_of(model, layers, x);
  std::vector<Tensor> alone(x.size(0));
  for (int i = 0; i < x.size(0); ++i) alone[i] = logits_of(model, layers, slice(x, 0, i, i + 1));
  record["alone"] = concatenate(alone, 0);
  if (given.contains("labels")) add_training_pass(model, x, given["labels"], record);

  std::vector<Tensor> outputs;
  outputs.reserve(record.size());
  for (const auto& [name, tensor] : record) outputs.push_back(tensor);
  Program program = compile({}, outputs, {}, {device});
  program.run();
  std::deque<std::vector<float>> values;
  std::vector<weights::NamedTensor> tensors;
  for (int i = 0; const auto& [name, tensor] : record) {
    const HostData elements = values.emplace_back(program.output(i++));
    tensors.push_back({name, "F32", {tensor.shape().begin(), tensor.shape().end()}, elements.bytes});
  }
  weights::write_safetensors(out, tensors);
}

}  // namespace
}  // namespace signet

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  signet::record(arguments.at(0), arguments.at(1), arguments.at(2), signet::Device::open("cpu"));
} catch (const std::exception& error) {
  std::fprintf(stderr, "record-video-models: %s\n", error.what());
  return 1;
}
