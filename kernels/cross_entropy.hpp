#pragma once

#include <cmath>
#include <string_view>

#include "kernels/view.hpp"

namespace signet::kernels {

// For each row of logits: -log(softmax(row)[label]), and its slope, softmax(row) - one_hot(label).
// A label that names no class gives NaN.
struct CrossEntropy {
  Index rows;
  View logits, labels;
  float* losses;
  float* slopes;

  std::string_view name() const { return "cross_entropy"; }
  Index items() const { return rows; }

  SIGNET_HD void operator()(Index row) const {
    const int classes = logits.channels;
    const auto logit = [&](int c) { return logits.load(logits.offset(row, c)); };
    float largest = logit(0);
    for (int c = 1; c < classes; ++c) largest = maximum(largest, logit(c));
    float total = 0;
    for (int c = 0; c < classes; ++c) total += expf(logit(c) - largest);

    const float label = labels.load(labels.offset(row));
    float loss = NAN;
    for (int c = 0; c < classes; ++c) {
      const bool is_label = static_cast<float>(c) == label;
      if (is_label) loss = logf(total) - (logit(c) - largest);
      slopes[row * classes + c] = expf(logit(c) - largest) / total - (is_label ? 1.0F : 0.0F);
    }
    losses[row] = loss;
  }
};

}  // namespace signet::kernels
