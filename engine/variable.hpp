#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "engine/device.hpp"
#include "engine/tensor.hpp"

namespace signet {

// A tensor that owns memory on a device and can change: a weight, an optimizer's moment, a data set.
// An expression that reads it sees the value that it has when the expression is computed.
class Variable : public Tensor {
 public:
  Variable() = default;
  Variable(const Device& device, Shape shape, HostData elements);
  // Takes memory only when first used. It then starts as `initial()`, or as zeros, unless it was assigned before.
  Variable(const Device& device, TensorType type, std::function<std::vector<float>()> initial = {});

  const Device& device() const;

  // The elements as they are stored, whatever their type.
  Bytes bytes() const;

  void assign(HostData elements) const;
  // Overwrites some of the entries along the first axis, from entry `first` on.
  void assign_from(Index first, HostData elements) const;
};

// After a run of a Program, `variable` holds `value`.
struct Update {
  Variable variable;
  Tensor value;
};

}  // namespace signet
