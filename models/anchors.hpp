// How a detector's heads start.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "models/model.hpp"

namespace signet {

// k-means with 1 - IoU as its distance (Redmon and Farhadi, "YOLO9000"). It starts from even steps through the shapes
// by area, so it needs no seed. The anchors are in tenths of a pixel, and by rising area, as masks expect.
std::vector<Anchor> fit_anchors(std::vector<Anchor> shapes, int count);

// Has the heads among these layers predict little but their anchors, and that they hold no object. Random ones would
// spend their first, largest gradients on learning just that.
void quieten_heads(Model& model, std::span<const std::string> layers);

}  // namespace signet
