// A new layer and a new loss, in ordinary operations: a gated network learns a sine under the Huber loss.

#include <fmt/core.h>

#include <cmath>

#include "engine/program.hpp"
#include "layers/layers.hpp"
#include "layers/optimizer.hpp"

using namespace signet;

Tensor gated_network(Layers& layers, const Tensor& x) {
  const Tensor hidden = tanh(layers.dense("value", x, 32)) * sigmoid(layers.dense("gate", x, 32));
  return layers.dense("output", hidden, 1);
}

Tensor huber(const Tensor& error) {
  const Tensor near = minimum(abs(error), 1);
  return mean(near * (abs(error) - near / 2));
}

int main() try {
  Parameters parameters(Device::open("auto"));
  Layers layers(parameters, Mode::kTraining);
  Optimizer optimizer(parameters.device(), AdamSettings{}, 0.01F);
  const Tensor x = Tensor::input({64, 1}), y = Tensor::input({64, 1});
  const Tensor loss = huber(gated_network(layers, x) - y);
  Program step = compile({x, y}, {loss}, optimizer.minimize(loss, parameters.trainable()));

  std::vector<float> xs, ys;
  for (int i = -32; i < 32; ++i) ys.push_back(std::sin(xs.emplace_back(i / 10.0F)));
  for (int i = 1; i <= 600; ++i) {
    step.run({xs, ys});
    if (i % 100 == 0) fmt::print("step {}: loss {:.5f}\n", i, step.output()[0]);
  }
} catch (const std::exception& error) {
  return std::fprintf(stderr, "%s\n", error.what()), 1;
}
