// How boxes overlap.
#pragma once

#include "kernels/boxes.hpp"

namespace signet::kernels {

SIGNET_HD float lesser(float a, float b) { return a < b ? a : b; }
SIGNET_HD float larger(float a, float b) { return a > b ? a : b; }

// A box along one axis.
struct Interval {
  float low, high;

  SIGNET_HD static Interval around(float centre, float size) { return {centre - size / 2, centre + size / 2}; }

  SIGNET_HD float size() const { return larger(high - low, 0); }
  SIGNET_HD float centre() const { return (low + high) / 2; }
  SIGNET_HD Interval common(Interval other) const { return {larger(low, other.low), lesser(high, other.high)}; }
  SIGNET_HD Interval hull(Interval other) const { return {lesser(low, other.low), larger(high, other.high)}; }
};

SIGNET_HD Interval across(const ScoredBox& box) { return Interval::around(box.x, box.width); }
SIGNET_HD Interval down(const ScoredBox& box) { return Interval::around(box.y, box.height); }

// Intersection over union.
SIGNET_HD float iou(const ScoredBox& a, const ScoredBox& b) {
  const float common = across(a).common(across(b)).size() * down(a).common(down(b)).size();
  return common > 0 ? common / (a.width * a.height + b.width * b.height - common) : 0;
}

// The IoU of two boxes that share their centre.
SIGNET_HD float shape_iou(Anchor a, Anchor b) {
  const float common = lesser(a.width, b.width) * lesser(a.height, b.height);
  return common / (a.width * a.height + b.width * b.height - common);
}

}  // namespace signet::kernels
