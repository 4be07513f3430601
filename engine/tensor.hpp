#pragma once

#include <memory>
#include <vector>

#include "engine/host_data.hpp"
#include "engine/shape.hpp"

namespace signet {

struct Node;

// A handle to one result of a node in a lazy graph. Operations only add nodes; nothing is computed until a value is
// asked for or a Program runs. Copies are cheap and refer to the same node.
class Tensor {
 public:
  Tensor() = default;
  Tensor(float scalar);  // NOLINT(google-explicit-constructor): so that `x * 2` works
  // A constant, which copies its elements, in row-major order.
  Tensor(Shape shape, HostData elements);
  Tensor(Shape shape, std::initializer_list<float> elements);
  Tensor(std::shared_ptr<Node> node, int output) : node_(std::move(node)), output_(output) {}

  // Stands for data that a Program is given each time it runs.
  static Tensor input(Shape shape, DType element = DType::kFloat32);

  explicit operator bool() const { return node_ != nullptr; }

  const TensorType& type() const;
  const Shape& shape() const { return type().shape; }
  int rank() const { return static_cast<int>(shape().size()); }
  int size(int axis) const { return shape()[resolve_axis(axis, shape())]; }
  Index count() const { return count_of(shape()); }

  // Computes the tensor, on the device of the Variables that it reads or else on the CPU, and returns its elements
  // as floats. From then on it is a constant that has let go of its history, so call grad() first.
  std::vector<float> values() const;
  float item() const;

  const std::shared_ptr<Node>& node() const { return node_; }
  int output() const { return output_; }

 private:
  friend struct Node;

  std::shared_ptr<Node> node_;
  int output_ = 0;
};

}  // namespace signet
