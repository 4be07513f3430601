// A network as people talk of it, worked out from its graph.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "kernels/window.hpp"
#include "layers/layers.hpp"

namespace signet::tasks {

// Any result for one sample, seen as [frames, height, width, channels]. A vector is a picture of one pixel.
struct Volume {
  explicit Volume(const Shape& shape);

  kernels::Dims size;
  int channels;

  Index at(kernels::Dims position, int channel) const { return size.number(position) * channels + channel; }
};

// Along one axis, value number i depends on `size` of the input's pixels or frames, from start + i * jump on.
// With no jump, every value depends on them all.
struct Reach {
  double size = 1, jump = 1, start = 0;
};

// One of the things that are done to each sum: its bias, a batch norm's scale or shift, or its activation.
struct Finish {
  std::string operation, layer;
  Tensor operand;         // of an addition or a product: one value for each channel
  Activation activation;  // of "activate"
};

// How each value is made of a window on the stage's input.
struct Recipe {
  kernels::Window window;
  Tensor input;
  Tensor weights;  // a pool has none
  std::vector<Finish> finishes;
  bool is_complete = true;  // the finishes give the stage's output
};

// A layer, with the batch norm and the activation that follow it.
struct Stage {
  std::string name;
  std::string kind;  // "convolution", "depthwise", "dense", "input", or the name of its main operation
  Tensor output;
  std::vector<int> inputs;  // earlier stages
  Index parameters = 0;
  double flops = 0;
  std::array<Reach, 3> field;  // along frames, height and width
  std::optional<Recipe> recipe;
  bool rectifies = false;  // so that a unit can be silent
  Tensor gates, cells;     // of an LSTM
};

// Of the pass that `layers` built and that ends in `last`. Layers that do nothing in it, as dropout, are left out.
std::vector<Stage> stages_of(const Layers& layers, const Tensor& last);

}  // namespace signet::tasks
