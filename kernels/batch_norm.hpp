// Batch norm in training, over the rows of [rows][channels]. With stored statistics it is only a scale and a shift,
// and needs no kernel of its own.
#pragma once

#include "kernels/activation.hpp"
#include "kernels/optimizer.hpp"
#include "kernels/view.hpp"

namespace signet::kernels {

// y = activation((x - mean) * inverse_deviation * scale + shift). Each pointer is to one value for each channel.
struct Normalization {
  int rows = 1;
  View x;
  const float* scale = nullptr;
  const float* shift = nullptr;
  // Of this batch. The forward pass writes them, and the gradient reads them.
  float* mean = nullptr;
  float* inverse_deviation = nullptr;
  Activation activation;
};

struct BatchNormSettings {
  float epsilon = 1e-3F;   // is added to the variance
  float momentum = 0.99F;  // the share of a running statistic that a step keeps: 1 minus PyTorch's momentum
};

struct BatchNormForward {
  Normalization norm;
  BatchNormSettings settings;
  View y;
  Stepped running_mean, running_variance;
};

// dy is the gradient of the activation's output.
struct BatchNormGradient {
  Normalization norm;
  View dy;
  View dx;  // if wanted
  float* dscale = nullptr;
  float* dshift = nullptr;
};

}  // namespace signet::kernels
