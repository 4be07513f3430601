// A gesture as its parts and their layout. A network's last features say only which class is nearest: they have learned
// to ignore a raised finger that no class needed to tell apart. The patches of a middle layer still show it. So each
// patch of a photo is compared with a gesture's typical patches, wherever they were, as PatchCore finds flaws in goods
// (Roth and others, 2022); and all of them together, place by place, with the best blend of the gesture's typical
// photos.
#pragma once

#include <span>
#include <vector>

#include "engine/program.hpp"
#include "weights/rejection.hpp"

namespace signet::tasks::live {

// Of one photo or more, each [photos, patches, width].
struct Patches {
  std::vector<float> middle;  // for the parts
  std::vector<float> late;    // for the layout
};

// Fits all but the limits and the lead to the photos of each gesture, of which the first are the classes.
weights::Gestures find_parts(std::span<const Patches> examples, int classes, int patches, int width,
                             const Device& device);

// Cosine distances.
struct Distances {
  std::vector<float> parts;    // for each gesture: from a patch to the nearest part, over the worst tenth of them
  std::vector<float> layouts;  // for each class: from the photo to the nearest blend of its layouts
};

class PartMatcher {
 public:
  PartMatcher(const weights::Gestures& gestures, const Device& device);

  Distances distances(const Patches& photo);

 private:
  int patches_;
  Program program_;
};

}  // namespace signet::tasks::live
