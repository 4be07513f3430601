// How unlike its class a photo is. A softmax names a letter for an empty room too, and often with confidence, so this
// asks instead how far the network's features are from those of the class: their Mahalanobis distance (Lee, Lee, Lee
// and Shin, 2018).
#pragma once

#include <span>
#include <vector>

#include "engine/program.hpp"
#include "models/model.hpp"
#include "weights/rejection.hpp"

namespace signet::tasks::live {

// What a network makes of one photo.
struct Look {
  std::vector<float> probabilities;
  std::vector<float> traits;
};

// Runs a classifier, and reads the traits of each photo at two depths: what the head reads, which tells the classes
// apart, and the mean of each channel before the maps shrink for the last time, which tells a hand from a room.
class Looker {
 public:
  // `prepared` is a batch that is computed of `inputs`.
  Looker(Model& model, const std::vector<Tensor>& inputs, const Tensor& prepared,
         const std::vector<Update>& updates = {});

  std::vector<Look> look(std::initializer_list<HostData> inputs);
  // How many traits each depth gives.
  const std::vector<int>& widths() const { return widths_; }

 private:
  int batch_;
  std::vector<int> widths_;
  Program program_;
};

// Fits the Gaussians to traits of known labels, and leaves the limit at 0. `widths` divides the traits into parts of
// like scale.
weights::Rejection fit_gaussians(std::span<const Look> looks, std::span<const int> labels, int classes,
                                 std::span<const int> widths);

double distance_from(const weights::Rejection& rejection, int label, std::span<const float> traits);

}  // namespace signet::tasks::live
