// Operations for detectors. A tensor of boxes is float [batch, boxes, 6], in which each six make a ScoredBox.
#pragma once

#include <vector>

#include "engine/random.hpp"
#include "engine/tensor.hpp"
#include "kernels/boxes.hpp"

namespace signet {

using kernels::Anchor;
using kernels::LossWeights;
using kernels::ScoredBox;
using kernels::Suppression;

inline constexpr int kFloatsInBox = sizeof(ScoredBox) / sizeof(float);

// Each picture has room for the same number of boxes, of which the first so many count.
struct BoxLists {
  Tensor boxes;
  Tensor counts;  // int32 [batch]
};

struct YoloHead {
  Tensor raw;                   // [batch, rows, columns, mask.size() * (5 + classes)]
  std::vector<Anchor> anchors;  // of all heads, as fractions of the picture
  std::vector<int> mask;        // which of them are this head's
  float reach = 1;              // how many cells wide the range of a centre is
  kernels::Matching matching{.ignore_above = 0.5F};
};

// A box for every prediction of every head. Its score is the objectness times that of its likeliest class.
Tensor decode_boxes(const std::vector<YoloHead>& heads);

// Greedy non-maximum suppression within each class. The boxes that are kept come by falling score.
BoxLists suppress(const Tensor& boxes, const Suppression& rule);

// One loss for each picture: the sum over its predictions of
//   - for one that answers for a true box: 1 - GIoU, and the cross entropies of its objectness and of each class;
//   - for any other: the cross entropy of its objectness, unless it happens to lie on a true box.
// A true box goes to the cell of its centre, and there to the anchor that is most like it.
Tensor yolo_loss(const std::vector<YoloHead>& heads, const BoxLists& truths, const LossWeights& weights);

struct Scenes {
  Tensor photos;
  BoxLists truths;
};

// As sample_photos(), with the batch's true boxes moved as the pixels are. Beyond a photo's edges there is grey.
Scenes sample_scenes(const Tensor& photos, const BoxLists& truths, const PhotoSampling& sampling);

}  // namespace signet
