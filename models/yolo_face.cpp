// YOLO-Face (Chen et al., 2021), as the PkSLMNM paper uses it: YOLOv3 with more residual blocks where the feature maps
// are largest, and small faces are still to be seen.

#include "models/architecture.hpp"

namespace signet {
namespace {

// The last layer's number.
int last(const Darknet& net) { return static_cast<int>(net.layers.size()) - 1; }

void convolution(Darknet& net, int filters, int size, int stride = 1) {
  net.layers.push_back({.filters = filters,
                        .size = size,
                        .stride = stride,
                        .padding = size / 2,
                        .batch_norm = true,
                        .activation = DarknetActivation::kLeaky});
}

// Halves the size, and returns the number of its last layer.
int residual_group(Darknet& net, int filters, int blocks) {
  convolution(net, filters, 3, 2);
  for (int block = 0; block < blocks; ++block) {
    const int input = last(net);
    convolution(net, filters / 2, 1);
    convolution(net, filters, 3);
    net.layers.push_back({.section = Section::kShortcut, .from = {input}});
  }
  return last(net);
}

// Returns the number of the layer that the next, finer head starts from.
int head(Darknet& net, int filters, const std::vector<int>& mask) {
  for (int pair = 0; pair < 3; ++pair) {
    convolution(net, filters, 1);
    convolution(net, 2 * filters, 3);
  }
  const int branch = last(net) - 1;
  net.layers.emplace_back();  // linear and 1x1, with the filters that the classes need
  net.layers.push_back(
      {.section = Section::kYolo,
       .anchors = {{10, 13}, {16, 30}, {33, 23}, {30, 61}, {62, 45}, {59, 119}, {116, 90}, {156, 198}, {373, 326}},
       .mask = mask,
       .matching = {.ignore_above = 0.7F}});
  return branch;
}

// Doubles the size of a coarse layer, and puts one of the backbone beside it.
void merge(Darknet& net, int coarse, int filters, int fine) {
  net.layers.push_back({.section = Section::kRoute, .from = {coarse}});
  convolution(net, filters, 1);
  net.layers.push_back({.section = Section::kUpsample, .stride = 2});
  net.layers.push_back({.section = Section::kRoute, .from = {last(net), fine}});
}

}  // namespace

Darknet yolov3(const ResidualGroups& groups, int classes) {
  Darknet net;
  convolution(net, 32, 3);
  residual_group(net, 64, groups[0]);
  residual_group(net, 128, groups[1]);
  const int eighth = residual_group(net, 256, groups[2]);
  const int sixteenth = residual_group(net, 512, groups[3]);
  residual_group(net, 1024, groups[4]);

  const int coarse = head(net, 512, {6, 7, 8});
  merge(net, coarse, 256, sixteenth);
  const int middle = head(net, 256, {3, 4, 5});
  merge(net, middle, 128, eighth);
  head(net, 128, {0, 1, 2});
  net.set_classes(classes);
  return net;
}

Architecture yolo_face() {
  Architecture architecture = darknet();
  architecture.name = "yolo-face";
  architecture.published_classes = 1;
  architecture.settings.darknet = yolov3(kDarknet71, 1);
  // The paper gives no numbers for its anchors, only that they are taller than wide, as faces are.
  for (DarknetLayer& layer : architecture.settings.darknet.layers) {
    if (layer.section != Section::kYolo) continue;
    layer.anchors = {{4, 5}, {8, 10}, {14, 18}, {22, 29}, {35, 46}, {55, 72}, {86, 112}, {140, 182}, {230, 300}};
    layer.matching = {.ignore_above = 0.5F};
  }
  architecture.training.phases.back().rate = 1e-3F;
  architecture.training.fit_anchors = true;
  architecture.fine_tuning.fit_anchors = true;
  return architecture;
}

}  // namespace signet
