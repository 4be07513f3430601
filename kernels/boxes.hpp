// What a detector needs beyond its layers: boxes out of YOLO heads, and a loss back into them. The formulas are in
// kernels/boxes/.
#pragma once

#include <cstdint>
#include <variant>

#include "kernels/recorders.hpp"
#include "kernels/view.hpp"

namespace signet::kernels {

struct Warp;

// A centre and a size, as fractions of the picture. It is six floats of a tensor.
struct ScoredBox {
  float x, y, width, height;
  // A true box scores 1, or 0 if a detector may as well find it as miss it.
  float score;
  float label;
};

inline constexpr int kMaxAnchors = 24;

// The size that a prediction has before the network changes it.
struct Anchor {
  float width, height;
};

// A head's pixels are the cells of a grid over the picture. For each of its anchors, a cell has these channels.
enum HeadChannel : std::uint8_t { kCentreX, kCentreY, kLogWidth, kLogHeight, kObjectness, kFirstClass };

struct HeadGrid {
  int rows, columns, classes;
  int per_cell;                    // how many of the anchors this head predicts with
  std::uint8_t mask[kMaxAnchors];  // which those are
  int anchor_count;
  Anchor anchors[kMaxAnchors];  // of all heads, as fractions of the picture
  float reach;                  // how many cells wide the range of a centre is

  SIGNET_HD int predictions() const { return rows * columns * per_cell; }
};

// A box for each prediction of a head, with its likeliest class.
struct DecodeBoxes {
  int batch;
  HeadGrid grid;
  const float* head;
  ScoredBox* boxes;
  int pitch;  // from one picture's boxes to the next picture's
};

struct Suppression {
  float threshold = 0.25F;  // a box must score more
  float overlap = 0.45F;    // a box goes if its IoU with a better one of its class is more
  // If not 0, (distance of the centres / diagonal of the hull)^(2 * this) is first taken off the IoU.
  float distance_power = 0;
  int capacity = 2048;  // the most boxes that a picture keeps
};

// Greedy non-maximum suppression. Boxes are kept by falling score, and among equals in their order.
struct SuppressBoxes {
  int batch, candidates;
  Suppression rule;
  const ScoredBox* boxes;  // [batch][candidates]
  ScoredBox* kept;         // [batch][capacity], with zeros after the count
  std::int32_t* counts;    // [batch]
};

struct LossWeights {
  float classes, box, object, no_object;
};

// Which true boxes a prediction answers for.
struct Matching {
  float ignore_above;   // an idle prediction with a higher IoU on any true box is not blamed for it
  float also_from = 1;  // besides the best anchor, a true box takes those whose shapes have a higher IoU with its own
};

// The loss of each prediction of a head, and its slope in each of that prediction's channels.
struct YoloLoss {
  int batch, capacity;
  HeadGrid grid;
  Matching matching;
  LossWeights weights;
  const float* head;
  const ScoredBox* truths;     // [batch][capacity]
  const std::int32_t* counts;  // [batch]
  float* losses;
  float* slopes;
};

// Takes true boxes to where their photos' warps took the pixels.
struct MoveBoxes {
  int batch, capacity, height, width;
  const Warp* warps;
  const ScoredBox* boxes;
  ScoredBox* moved;
};

// Paints over what a warp took from beyond its photo: those mirror images hold objects that have no boxes.
struct BlankBeyond {
  int batch, height, width;
  const Warp* warps;
  float colour[3];
  View x, y;
};

using BoxCall = std::variant<DecodeBoxes, SuppressBoxes, YoloLoss, MoveBoxes, BlankBeyond>;

namespace cpu {
void record(Recorder& recorder, const BoxCall& call);
}  // namespace cpu

namespace cuda {
void record(Recorder& recorder, const BoxCall& call);
}  // namespace cuda

}  // namespace signet::kernels
