// YOLO's four-part loss. Each prediction looks through its picture's true boxes for the one that it answers for, so
// no targets are stored and no two items write to one place.
#pragma once

#include <cmath>
#include <string_view>

#include "kernels/boxes/decode.hpp"

namespace signet::kernels {

// 1 - GIoU (Rezatofighi et al., 2019), and its slopes in the centre and the size of the predicted box.
struct GiouLoss {
  float loss;
  float by_x, by_y, by_width, by_height;
};

SIGNET_HD GiouLoss giou_loss(const ScoredBox& box, const ScoredBox& truth) {
  const float common_width = across(box).common(across(truth)).size();
  const float common_height = down(box).common(down(truth)).size();
  const float hull_width = across(box).hull(across(truth)).size();
  const float hull_height = down(box).hull(down(truth)).size();
  const float common = common_width * common_height;
  const float joint = box.width * box.height + truth.width * truth.height - common;
  const float hull = hull_width * hull_height;

  // The loss is 2 - common / joint - joint / hull.
  const float by_area = common / (joint * joint) - 1 / hull;
  const float by_common = common > 0 ? -1 / joint - by_area : 0;
  const float by_hull = joint / (hull * hull);
  // An edge that lies inside the true one bounds the common part, and one outside it bounds the hull.
  const auto outwards = [&](bool inside, float common_length, float hull_length) {
    return inside ? by_common * common_length : by_hull * hull_length;
  };
  const float left = outwards(across(box).low > across(truth).low, common_height, hull_height);
  const float right = outwards(across(box).high < across(truth).high, common_height, hull_height);
  const float top = outwards(down(box).low > down(truth).low, common_width, hull_width);
  const float bottom = outwards(down(box).high < down(truth).high, common_width, hull_width);
  return {2 - common / joint - joint / hull, right - left, bottom - top, (left + right) / 2 + by_area * box.height,
          (top + bottom) / 2 + by_area * box.width};
}

struct YoloLossItems : YoloLoss {
  std::string_view name() const { return "yolo_loss"; }
  Index items() const { return Index{batch} * grid.predictions(); }

  SIGNET_HD void operator()(Index item) const {
    const HeadPrediction prediction = HeadPrediction::numbered(item, grid, head);
    const ScoredBox box = prediction.box(grid);
    const Target target = target_of(prediction, box);
    const float* logits = prediction.channels;
    float* slope = slopes + item * (kFirstClass + grid.classes);

    const auto cross_entropy = [&](int channel, bool wanted, float weight) {
      const float surprise = wanted ? -logits[channel] : logits[channel];
      slope[channel] = weight * (wanted ? -logistic(surprise) : logistic(surprise));
      return weight * (larger(surprise, 0) + log1pf(expf(-fabsf(surprise))));
    };
    if (target.truth == nullptr) {
      for (int channel = 0; channel < kFirstClass + grid.classes; ++channel) slope[channel] = 0;
      losses[item] = cross_entropy(kObjectness, false, target.ignored ? 0 : weights.no_object);
      return;
    }

    const GiouLoss giou = giou_loss(box, *target.truth);
    const auto centre_slope = [&](float logit, int cells) {
      return logistic(logit) * logistic(-logit) * grid.reach / static_cast<float>(cells);
    };
    slope[kCentreX] = weights.box * giou.by_x * centre_slope(logits[kCentreX], grid.columns);
    slope[kCentreY] = weights.box * giou.by_y * centre_slope(logits[kCentreY], grid.rows);
    slope[kLogWidth] = weights.box * giou.by_width * box.width;
    slope[kLogHeight] = weights.box * giou.by_height * box.height;
    float loss = weights.box * giou.loss + cross_entropy(kObjectness, true, weights.object);
    for (int c = 0; c < grid.classes; ++c) {
      loss += cross_entropy(kFirstClass + c, static_cast<float>(c) == target.truth->label, weights.classes);
    }
    losses[item] = loss;
  }

 private:
  struct Target {
    const ScoredBox* truth = nullptr;
    bool ignored = false;
  };

  SIGNET_HD static int cell_of(float at, int cells) {
    return static_cast<int>(lesser(larger(at * static_cast<float>(cells), 0), static_cast<float>(cells - 1)));
  }

  // Among equals, the first.
  SIGNET_HD int best_anchor(Anchor shape) const {
    int best = 0;
    for (int a = 1; a < grid.anchor_count; ++a) {
      if (shape_iou(grid.anchors[a], shape) > shape_iou(grid.anchors[best], shape)) best = a;
    }
    return best;
  }

  // Of several true boxes that want one prediction, it answers for the one that is most like its anchor.
  SIGNET_HD Target target_of(const HeadPrediction& prediction, const ScoredBox& box) const {
    Target target;
    float best_fit = 0;
    for (int t = 0; t < counts[prediction.picture] && t < capacity; ++t) {
      const ScoredBox& truth = truths[Index{prediction.picture} * capacity + t];
      target.ignored = target.ignored || iou(box, truth) > matching.ignore_above;
      const bool is_here =
          cell_of(truth.x, grid.columns) == prediction.column && cell_of(truth.y, grid.rows) == prediction.row;
      if (!is_here || truth.score == 0) continue;
      const Anchor shape{truth.width, truth.height};
      const float fit = shape_iou(grid.anchors[prediction.anchor], shape);
      if (fit > best_fit && (fit > matching.also_from || best_anchor(shape) == prediction.anchor)) {
        best_fit = fit;
        target.truth = &truth;
      }
    }
    return target;
  }
};

}  // namespace signet::kernels
