// Batch norm over the last axis: (x - mean) / sqrt(variance + epsilon) * scale + shift.
#pragma once

#include "engine/tensor.hpp"
#include "kernels/batch_norm.hpp"

namespace signet {

using kernels::BatchNormSettings;

// These, the scale and the shift have one value for each channel.
struct Statistics {
  Tensor mean, variance;
};

// With stored statistics, as in inference. After a convolution it costs nothing: compile() folds it into the weights.
Tensor batch_norm(const Tensor& x, const Tensor& scale, const Tensor& shift, const Statistics& stored,
                  const BatchNormSettings& settings = {});

struct Normalized {
  Tensor y;
  Statistics running;
};

// With the statistics of x itself, towards which the running ones move. The running variance follows the plain mean
// of squares, as in Keras 3; PyTorch's is larger by n / (n - 1), for n values in a channel.
Normalized batch_norm_training(const Tensor& x, const Tensor& scale, const Tensor& shift, const Statistics& running,
                               const BatchNormSettings& settings = {});

}  // namespace signet
