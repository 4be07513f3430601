#include "engine/boxes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "engine/operation.hpp"
#include "engine/ops.hpp"

namespace signet {
namespace {

using kernels::HeadGrid;
using kernels::kFirstClass;
using kernels::Warp;

HeadGrid grid_of(const YoloHead& head) {
  const Tensor& raw = head.raw;
  const int per_cell = static_cast<int>(head.mask.size());
  const int anchors = static_cast<int>(head.anchors.size());
  if (per_cell == 0 || std::max(per_cell, anchors) > kernels::kMaxAnchors || std::ranges::min(head.mask) < 0 ||
      std::ranges::max(head.mask) >= anchors) {
    throw ShapeError(fmt::format("a YOLO head's mask must pick from its anchors, of which there are at most {}",
                                 kernels::kMaxAnchors));
  }
  if (raw.type().element != DType::kFloat32 || raw.rank() != 4 || raw.size(3) % per_cell != 0 ||
      raw.size(3) / per_cell <= kFirstClass || raw.count() / raw.size(0) > INT_MAX) {
    throw ShapeError(fmt::format("a YOLO head must be float [batch, rows, columns, {} * (5 + classes)], not {}",
                                 per_cell, to_string(raw.shape())));
  }
  HeadGrid grid{raw.size(1), raw.size(2), raw.size(3) / per_cell - kFirstClass, per_cell, {}, anchors, {}, head.reach};
  std::ranges::copy(head.mask, grid.mask);
  std::ranges::copy(head.anchors, grid.anchors);
  return grid;
}

int batch_of(const std::vector<YoloHead>& heads) {
  const auto differs = [&](const YoloHead& head) { return head.raw.size(0) != heads[0].raw.size(0); };
  if (heads.empty() || std::ranges::any_of(heads, differs)) throw ShapeError("there must be heads, all of one batch");
  return heads[0].raw.size(0);
}

void check_boxes(const Tensor& boxes) {
  if (boxes.type().element != DType::kFloat32 || boxes.rank() != 3 || boxes.size(2) != kFloatsInBox) {
    throw ShapeError("boxes must be float [batch, boxes, 6], not " + to_string(boxes.shape()));
  }
}

void check_truths(const BoxLists& truths, int batch) {
  check_boxes(truths.boxes);
  if (truths.boxes.size(0) != batch || truths.counts.type() != TensorType{{batch}, DType::kInt32}) {
    throw ShapeError(fmt::format("each of the {} pictures needs a list of true boxes and an int32 count", batch));
  }
}

struct Decode final : Operation {
  std::string name() const override { return "decode_boxes"; }

  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override {
    std::vector<kernels::Call> each;
    auto* boxes = out[0].as<ScoredBox>();
    for (const HeadGrid& grid : grids) {
      const float* head = in[each.size()].as<float>();
      each.emplace_back(kernels::DecodeBoxes{out[0].shape[0], grid, head, boxes, out[0].shape[1]});
      boxes += grid.predictions();
    }
    return each;
  }

  std::vector<HeadGrid> grids;
};

struct Suppress final : Operation {
  explicit Suppress(const Suppression& given) : rule(given) {}

  std::string name() const override { return "suppress_boxes"; }

  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override {
    return {kernels::SuppressBoxes{in[0].shape[0], in[0].shape[1], rule, in[0].as<ScoredBox>(), out[0].as<ScoredBox>(),
                                   out[1].as<std::int32_t>()}};
  }

  Suppression rule;
};

// A head, true boxes and their counts go to [batch, predictions, 1] losses and [batch, predictions, channels] slopes.
struct YoloLoss final : Operation {
  YoloLoss(const YoloHead& head, const LossWeights& of_parts)
      : grid(grid_of(head)), matching(head.matching), weights(of_parts) {}

  std::string name() const override { return "yolo_loss"; }

  Tensor gradient(const Backward& backward, int input) const override {
    return input == 0 ? reshape(backward.outputs[1] * backward.dy, backward.inputs[0].shape()) : Tensor();
  }

  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override {
    return {kernels::YoloLoss{in[1].shape[0], in[1].shape[1], grid, matching, weights, in[0].as<float>(),
                              in[1].as<ScoredBox>(), in[2].as<std::int32_t>(), out[0].as<float>(), out[1].as<float>()}};
  }

  HeadGrid grid;
  kernels::Matching matching;
  LossWeights weights;
};

// Warped photos, their warps and their true boxes go to the photos with grey beyond their edges, and the moved boxes.
struct FollowWarps final : Operation {
  explicit FollowWarps(const Colours& of_photos) : colours(of_photos) {}

  std::string name() const override { return "follow_warps"; }
  Demand demand(int input) const override { return input == 0 ? Demand::kLikeResult : Demand::kFloat32; }
  bool can_round() const override { return true; }

  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override {
    const Shape& photos = in[0].shape;
    kernels::BlankBeyond blank{photos[0], photos[1], photos[2], in[1].as<Warp>(), {}, in[0].view, out[0].view};
    for (int c = 0; c < colours.count(); ++c) blank.colour[c] = 128 * colours.scale[c] + colours.offset[c];
    return {blank, kernels::MoveBoxes{photos[0], in[2].shape[1], photos[1], photos[2], blank.warps,
                                      in[2].as<ScoredBox>(), out[1].as<ScoredBox>()}};
  }

  Colours colours;
};

}  // namespace

Tensor decode_boxes(const std::vector<YoloHead>& heads) {
  const auto decode = std::make_shared<Decode>();
  std::vector<Tensor> inputs;
  Index boxes = 0;
  for (const YoloHead& head : heads) {
    boxes += decode->grids.emplace_back(grid_of(head)).predictions();
    inputs.push_back(head.raw);
  }
  if (boxes > INT_MAX / 2) throw ShapeError("decode_boxes: a picture has more than 2^30 predictions");
  return add_node(decode, inputs, {batch_of(heads), static_cast<int>(boxes), kFloatsInBox});
}

BoxLists suppress(const Tensor& boxes, const Suppression& rule) {
  check_boxes(boxes);
  const auto is_share = [](float value) { return value >= 0 && value <= 1; };
  if (!is_share(rule.threshold) || !is_share(rule.overlap) || rule.capacity < 1) {
    throw std::invalid_argument("suppress: the threshold and the overlap go from 0 to 1, and the capacity from 1");
  }
  const int batch = boxes.size(0);
  const std::vector<TensorType> results{{{batch, rule.capacity, kFloatsInBox}}, {{batch}, DType::kInt32}};
  const std::vector<Tensor> kept = add_node(std::make_shared<Suppress>(rule), {boxes}, results);
  return {kept[0], kept[1]};
}

Tensor yolo_loss(const std::vector<YoloHead>& heads, const BoxLists& truths, const LossWeights& weights) {
  const int batch = batch_of(heads);
  check_truths(truths, batch);
  Tensor total;
  for (const YoloHead& head : heads) {
    const auto loss = std::make_shared<YoloLoss>(head, weights);
    const int predictions = loss->grid.predictions();
    const std::vector<TensorType> results{{{batch, predictions, 1}},
                                          {{batch, predictions, kFirstClass + loss->grid.classes}}};
    const Tensor of_head = sum(add_node(loss, {head.raw, truths.boxes, truths.counts}, results).front(), {1, 2});
    total = total ? total + of_head : of_head;
  }
  return total;
}

Scenes sample_scenes(const Tensor& photos, const BoxLists& truths, const PhotoSampling& sampling) {
  const Tensor sampled = sample_photos(photos, sampling);
  check_truths(truths, sampled.size(0));
  if (!sampling.random.key) return {sampled, truths};
  const Tensor warps(sampled.node(), 1);
  const std::vector<Tensor> followed =
      add_node(std::make_shared<FollowWarps>(sampling.colours), {sampled, warps, truths.boxes},
               std::vector{sampled.type(), truths.boxes.type()});
  return {followed[0], {followed[1], truths.counts}};
}

}  // namespace signet
