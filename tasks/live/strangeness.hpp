// How unlike its class a photo is. A softmax names a letter for an empty room or an unknown gesture too, and often with
// confidence, so this asks whether the photo's features are those of a sign at all, whether it has that letter's parts
// and layout, and whether the letter's logit leads by as much as usual.
#pragma once

#include <span>
#include <vector>

#include "models/model.hpp"
#include "tasks/live/gaussians.hpp"
#include "tasks/live/parts.hpp"

namespace signet::tasks::live {

// What a network makes of one photo.
struct Look {
  std::vector<float> log_probabilities;
  Patches patches;
  Traits traits;

  int label() const;
  // Of the top logit over the next.
  double lead() const;
};

// Runs a classifier, and reads the patches of two middle layers on the way. Traits come from two depths: what the head
// reads, and the mean of each channel before the maps shrink for the last time.
class Looker {
 public:
  // `prepared` is a batch that is computed of `inputs`.
  Looker(Model& model, const std::vector<Tensor>& inputs, const Tensor& prepared,
         const std::vector<Update>& updates = {});

  std::vector<Look> look(std::initializer_list<HostData> inputs);
  int patches() const { return shape_[1]; }
  int width() const { return shape_[2]; }
  // How many traits each depth gives.
  const std::vector<int>& trait_groups() const { return trait_groups_; }

 private:
  Program compile_look(Model& model, const std::vector<Tensor>& inputs, const Tensor& prepared,
                       const std::vector<Update>& updates);

  Shape shape_;  // photos, patches, channels
  std::vector<int> trait_groups_;
  Program program_;
};

// From a class, by its parts and its layouts.
double distance_from(int label, const Distances& distances);
// The distance from the class that the photo is taken for, which a weak lead adds to.
double score_of(const Look& look, const Distances& distances, const weights::Gestures& gestures);
// How many times better the parts of a gesture that is no class fit the photo than those of its class.
double claim_of(int other, const Look& look, const Distances& distances);

// Above 1 if the score or any claim is over its limit.
double strangeness_of(const Look& look, const Distances& distances, const weights::Gestures& gestures);

}  // namespace signet::tasks::live
