// The bookkeeping of a translation: what each value is called in the file, the order in which its axes lie there, and
// which of its sizes follow the batch.
//
// The engine is channels-last and ONNX's windows are channels-first. A value stays in whatever order it was made in
// until a reader needs another, so a run of layers has no Transpose inside it. Every value is held as float32.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/compile/graph.hpp"
#include "weights/onnx/export.hpp"
#include "weights/onnx/file.hpp"

namespace signet::weights::onnx {

using compiler::Instruction;
using compiler::ValueId;

// Axis i in the file is the value's axis order[i].
using Order = std::vector<int>;

Order natural_order(int rank);
Order channels_first(int rank);
// Where the value's `axis` lies in the file.
int place_of(int axis, const Order& order);

// A network as it is for one size of batch.
struct Trace {
  int batch;
  Network network;
  compiler::Graph graph;
};

class Builder {
 public:
  // `twin` is the same network for another size of batch.
  Builder(const Trace& trace, const Trace& twin);

  const TensorType& type(ValueId id) const { return trace_.graph.values[id].type; }
  int rank(ValueId id) const { return static_cast<int>(type(id).shape.size()); }
  const Order& order(ValueId id) const { return values_[id].order; }

  // The nodes that follow are named after this instruction's layer.
  void enter(const Instruction& instruction);

  // These return a name for nodes to read.
  // If `order` has more axes than the value, it is lined up for broadcasting.
  std::string read(ValueId id, const Order& order);
  std::string read(ValueId id) { return read(id, natural_order(rank(id))); }
  std::string add(const std::string& type, std::vector<std::string> inputs, Attributes attributes = {});
  std::string cast(const std::string& input, DType element) { return add("Cast", {input}, {{"to", element}}); }
  std::string number(float value);
  std::string list(const std::string& role, Integers values);
  // The value's shape, worked out from the batch's size as the file runs.
  std::string shape_of(ValueId id);

  // The value's shape, with kBatch and kVarying.
  const Shape& open_shape(ValueId id) const { return values_[id].open_shape; }
  void define(ValueId id, const std::string& name, Order order);

  Graph finish();

 private:
  struct Held {
    std::string name;  // a weight has one only if it is a named parameter
    std::string layer;
    Order order;
    Shape twin_shape, open_shape;
    std::map<Order, std::string> copies;
  };

  void pair_with(const Trace& twin);
  std::string unique(const std::string& wanted);
  std::string rearrange(ValueId id, const Order& order);
  std::string batch_size();

  const Trace& trace_;
  int twin_batch_;
  std::vector<Held> values_;
  std::map<std::string, int> uses_;       // of each name
  std::map<std::string, Shape> defined_;  // the open shapes of results, as they lie in the file
  std::string layer_;
  Graph file_;
};

// The error for a network that cannot have an open batch axis.
std::runtime_error batch_dependence(const std::string& what);

}  // namespace signet::weights::onnx
