// Tensor cores load a pixel's channels 64 at a time, so a wide filter on 2 or 3 channels starves them. Laying blocks
// of pixels side by side as channels, in the input and in the filters alike, leaves the same sums with few, deep taps.
// I3D's 7x7x7 filters of 2 channels at stride 2 become 4x4x1 filters of 56 channels at stride 1.

#include <algorithm>
#include <utility>

#include "engine/compile/draft.hpp"
#include "engine/compile/rules.hpp"
#include "kernels/device.hpp"

namespace signet::compiler {
namespace {

using kernels::ceil_div;
using kernels::ConvPass;
using kernels::ConvShape;
using kernels::Dims;
using kernels::round_up;
using kernels::Window;
using ops::Convolution;

constexpr int kLoadedChannels = 64;
constexpr int kMostChannels = 4;
constexpr int kLeastTaps = 25;  // with fewer, writing the result takes longer than the products do

struct SpaceToDepth final : Operation {
  SpaceToDepth(const Window& of_blocks, bool undo) : blocks(of_blocks), inverse(undo) {}

  std::string name() const override { return inverse ? "depth_to_space" : "space_to_depth"; }
  Demand demand(int /*input*/) const override { return Demand::kLikeResult; }
  bool can_round() const override { return true; }

  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override {
    const Array& wide = inverse ? out[0] : in[0];
    return {kernels::SpaceToDepth{wide.shape[0], blocks, wide.view, (inverse ? in[0] : out[0]).view, inverse}};
  }

  Window blocks;
  bool inverse;
};

// A block is as wide as the filter, so blocks overlap across. In depth and in height it is one pixel or one stride.
struct Folding {
  Folding(const ConvShape& stem, Dims block) : shape(stem) {
    const Window& old = stem.window;
    Window& window = shape.window;
    shape.in_channels = round_up(static_cast<int>(block.volume()) * stem.in_channels, 8);
    input_blocks = {.input = old.input, .filter = block, .stride = {block.d, block.h, old.stride.w}};
    filter_blocks = {.input = old.filter, .filter = block, .stride = block};

    input_blocks.pad_before.w = std::exchange(window.pad_before.w, 0);
    input_blocks.pad_after.w = std::exchange(window.pad_after.w, 0);
    window.input.w = old.output().w;
    window.filter.w = window.stride.w = 1;
    for (const auto axis : {&Dims::d, &Dims::h}) {
      const int size = block.*axis;
      if (size == 1) continue;
      // Whole blocks of padding are left to the convolution.
      const int before = input_blocks.pad_before.*axis = old.pad_before.*axis % size;
      window.pad_before.*axis /= size;
      window.filter.*axis = ceil_div(old.filter.*axis, size);
      window.stride.*axis = 1;
      const int reached = old.output().*axis + window.span().*axis - window.pad_before.*axis;
      window.input.*axis = std::min(reached, ceil_div(before + old.input.*axis, size));
      window.pad_after.*axis = reached - window.input.*axis;
      input_blocks.pad_after.*axis = window.input.*axis * size - before - old.input.*axis;
      filter_blocks.pad_after.*axis = window.filter.*axis * size - old.filter.*axis;
    }
  }

  int loads() const { return shape.window.taps() * ceil_div(shape.in_channels, kLoadedChannels); }
  Shape deep(int count, Dims size) const { return {count, size.d, size.h, size.w, shape.in_channels}; }

  ConvShape shape;
  Window input_blocks, filter_blocks;
};

Folding best_folding(const ConvShape& stem) {
  std::vector<Folding> candidates;
  for (const int d : {1, stem.window.stride.d}) {
    for (const int h : {1, stem.window.stride.h}) candidates.emplace_back(stem, Dims{d, h, stem.window.filter.w});
  }
  return std::ranges::min(candidates, {}, &Folding::loads);
}

bool is_stem(const Convolution& conv) {
  const Window& window = conv.shape.window;
  return conv.pass == ConvPass::kForward && !conv.is_depthwise() && conv.shape.in_channels <= kMostChannels &&
         window.taps() >= kLeastTaps && window.stride.w > 1 && window.dilation == kernels::all(1) &&
         window.filter.contains(window.pad_before);
}

}  // namespace

void deepen_stem(Rewriter& graph, int place, const Device& device) {
  if (device.precision() != Precision::kBfloat16 || device.backend().info().tier < kernels::Tier::kTensorCore) return;
  std::optional<Draft> stem = Draft::at(graph, place);
  if (!stem || !is_stem(stem->op)) return;
  const ConvShape old = stem->op.shape;
  const Folding folding = best_folding(old);
  const Shape deep_filters = folding.deep(old.out_channels, folding.shape.window.filter);
  const ValueId x = stem->inputs[Convolution::kFirst];
  const ValueId deep_x = graph.insert_before(place, std::make_shared<SpaceToDepth>(folding.input_blocks, false), {x},
                                             folding.deep(old.batch, folding.shape.window.input));

  for (const int reader : std::vector(graph.readers(x))) {
    std::optional<Draft> conv = Draft::at(graph, reader);
    if (!conv || reader < place || conv->op.pass != ConvPass::kWeightGradient || conv->op.is_depthwise()) continue;
    if (conv->op.shape != old || conv->inputs[Convolution::kFirst] != x) continue;
    conv->op.shape = folding.shape;
    conv->inputs[Convolution::kFirst] = deep_x;
    const ValueId dw = graph.insert_before(reader, std::make_shared<Convolution>(conv->op), conv->inputs, deep_filters);
    graph.replace(reader, {std::make_shared<SpaceToDepth>(folding.filter_blocks, true), {dw}, conv->outputs});
  }

  ValueId& w = stem->inputs[Convolution::kSecond];
  w = graph.insert_before(place, std::make_shared<SpaceToDepth>(folding.filter_blocks, false), {w}, deep_filters);
  stem->inputs[Convolution::kFirst] = deep_x;
  stem->op.shape = folding.shape;
  stem->put(graph, place);
}

}  // namespace signet::compiler
