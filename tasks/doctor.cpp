#include "tasks/doctor.hpp"

#include <cmath>

#include "engine/grad.hpp"
#include "engine/ops.hpp"
#include "engine/program.hpp"
#include "kernels/random.hpp"

namespace signet::tasks {
namespace {

struct Layer {
  const char* name;
  Shape x, w;
  bool pooled;
};

// With only -1, 0 and 1, every sum is a small whole number that even bf16 holds exactly, so no tolerance is needed.
Tensor small_integers(const Shape& shape, std::uint64_t seed) {
  std::vector<float> values(count_of(shape));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::round(kernels::Random{seed}.symmetric(i));
  return {shape, values};
}

Tensor conv_by_products(const Tensor& x, const Tensor& w) {
  const int height = x.size(1) - w.size(1) + 1;
  const int width = x.size(2) - w.size(2) + 1;
  Tensor y = 0;
  for (int row = 0; row < w.size(1); ++row) {
    for (int column = 0; column < w.size(2); ++column) {
      const Tensor seen = slice(slice(x, 1, row, row + height), 2, column, column + width);
      const Tensor tap = slice(slice(w, 1, row, row + 1), 2, column, column + 1);
      y = y + sum(reshape(seen, {x.size(0), height, width, 1, -1}) * flatten(tap), {-1});
    }
  }
  return y;
}

// The layer's output and its three gradients.
template <class Convolve>
std::vector<Tensor> results_of(const Layer& layer, const Convolve& convolve) {
  const std::vector<Tensor> operands{small_integers(layer.x, 1), small_integers(layer.w, 2),
                                     small_integers({layer.w[0]}, 3)};
  const Tensor active = relu(convolve(operands[0], operands[1]) + operands[2]);
  const Tensor y = layer.pooled ? max_pool(active, 2) : active;
  std::vector<Tensor> results = grad(sum(y * small_integers(y.shape(), 4)), operands);
  results.push_back(y);
  return results;
}

KernelCheck check(const Layer& layer, const Device& device) {
  const std::vector<Tensor> expected = results_of(layer, conv_by_products);
  Program program =
      compile({}, results_of(layer, [](const Tensor& x, const Tensor& w) { return conv(x, w); }), {}, {device});
  program.run();
  bool right = true;
  for (int i = 0; i < std::ssize(expected); ++i) right = right && program.output(i) == expected[i].values();
  return {layer.name, program.kernels(), right};
}

}  // namespace

std::vector<KernelCheck> check_kernels(const Device& device) {
  std::vector<KernelCheck> checks;
  for (const Layer& layer : {Layer{"first layer with pooling", {2, 14, 22, 3}, {16, 3, 3, 3}, true},
                             Layer{"narrow layer with pooling", {2, 12, 13, 16}, {32, 3, 3, 16}, true},
                             Layer{"wide layer", {1, 7, 9, 128}, {128, 3, 3, 128}, false},
                             Layer{"dense layer", {5, 1, 1, 1000}, {13, 1, 1, 1000}, false}}) {
    checks.push_back(check(layer, device));
  }
  return checks;
}

}  // namespace signet::tasks
