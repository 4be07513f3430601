// From a head's channels to boxes, as in Redmon and Farhadi, "YOLOv3: An Incremental Improvement".
#pragma once

#include <cmath>
#include <string_view>

#include "kernels/boxes/geometry.hpp"

namespace signet::kernels {

SIGNET_HD float logistic(float x) { return 1 / (1 + expf(-x)); }

// One anchor in one cell. They are numbered as they lie in the head: by picture, row, column and anchor.
struct HeadPrediction {
  int picture, row, column, anchor;
  const float* channels;

  SIGNET_HD static HeadPrediction numbered(Index number, const HeadGrid& grid, const float* head) {
    const auto within = static_cast<int>(number % grid.predictions());
    const int cell = within / grid.per_cell;
    return {static_cast<int>(number / grid.predictions()), cell / grid.columns, cell % grid.columns,
            grid.mask[within % grid.per_cell], head + number * (kFirstClass + grid.classes)};
  }

  // Without its score and label.
  SIGNET_HD ScoredBox box(const HeadGrid& grid) const {
    const auto centre = [&](int cell, int cells, float logit) {
      return (static_cast<float>(cell) + 0.5F + (logistic(logit) - 0.5F) * grid.reach) / static_cast<float>(cells);
    };
    // Far more than any picture, and yet an area that can be squared.
    const auto growth = [](float logarithm) { return expf(lesser(10, logarithm)); };
    return {centre(column, grid.columns, channels[kCentreX]), centre(row, grid.rows, channels[kCentreY]),
            grid.anchors[anchor].width * growth(channels[kLogWidth]),
            grid.anchors[anchor].height * growth(channels[kLogHeight])};
  }
};

struct DecodeItems : DecodeBoxes {
  std::string_view name() const { return "decode_boxes"; }
  Index items() const { return Index{batch} * grid.predictions(); }

  SIGNET_HD void operator()(Index item) const {
    const HeadPrediction prediction = HeadPrediction::numbered(item, grid, head);
    const float* logits = prediction.channels + kFirstClass;
    int best = 0;
    for (int c = 1; c < grid.classes; ++c) best = logits[c] > logits[best] ? c : best;
    ScoredBox box = prediction.box(grid);
    box.score = logistic(prediction.channels[kObjectness]) * logistic(logits[best]);
    box.label = static_cast<float>(best);
    boxes[Index{prediction.picture} * pitch + item % grid.predictions()] = box;
  }
};

}  // namespace signet::kernels
