#include "tasks/live/strangeness.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <ranges>

namespace signet::tasks::live {
namespace {

constexpr int kGrid = 7;            // about as many patches each way
constexpr int kMostChannels = 256;  // the whitening grows with their square
constexpr int kFirstDepth = 3;      // among the outputs of a Looker
// Beside the distance of the parts.
constexpr double kWeightOfLayout = 2, kWeightOfLead = 0.2;

// The layers with the second smallest maps, or the smallest if there are no others, last first. Earlier patches tell
// people apart rather than fingers, and later ones have merged the fingers into a class.
std::vector<Tensor> middle_stage(const std::vector<Tensor>& layers) {
  const auto area = [](const Tensor& maps) { return maps.size(1) * maps.size(2); };
  std::vector<Tensor> stage;
  int stages = 0;
  for (const Tensor& layer : std::views::reverse(layers)) {
    if (layer.rank() != 4) continue;
    if (stage.empty() || area(layer) > area(stage.back())) {
      if (++stages > 2) break;
      stage.clear();
    }
    stage.push_back(layer);
  }
  return stage;
}

// [photos, patches, channels]. Features that are no maps are one patch.
Tensor patches_of(Tensor x, int channels) {
  if (x.rank() == 4) {
    const auto window = [&](int axis) { return std::max((x.size(axis) + kGrid / 2) / kGrid, 1); };
    x = average_pool(relu(x), {window(1), window(2)});
  }
  return slice(reshape(x, {x.size(0), -1, x.size(-1)}), 2, 0, channels);
}

// The last layer whose maps are larger than the last maps of all, if there is one.
Tensor before_last_shrinking(const std::vector<Tensor>& layers) {
  Index last_size = 0;
  for (const Tensor& layer : std::views::reverse(layers)) {
    if (layer.rank() != 4) continue;
    const Index size = layer.size(1) * layer.size(2);
    if (last_size > 0 && size > last_size) return layer;
    last_size = size;
  }
  return {};
}

// Dividing by the root of the length keeps some of what the length says, that a room excites the features less than a
// hand, and some of what the direction says. A wider layer is folded onto `width` traits.
void append_traits(std::span<const float> values, int width, Traits& traits) {
  const double length = std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 1e-12));
  const auto scale = static_cast<float>(1 / std::sqrt(length));
  const std::size_t first = traits.size();
  traits.resize(first + width);
  for (std::size_t i = 0; i < values.size(); ++i) traits[first + i % width] += values[i] * scale;
}

}  // namespace

int Look::label() const {
  return static_cast<int>(std::ranges::max_element(log_probabilities) - log_probabilities.begin());
}

double Look::lead() const {
  std::array<float, 2> top{};
  std::ranges::partial_sort_copy(log_probabilities, top, std::greater());
  return top[0] - top[1];
}

Looker::Looker(Model& model, const std::vector<Tensor>& inputs, const Tensor& prepared,
               const std::vector<Update>& updates)
    : program_(compile_look(model, inputs, prepared, updates)) {}

// The outputs are the log probabilities, the middle and the late patches, and the features of each depth.
Program Looker::compile_look(Model& model, const std::vector<Tensor>& inputs, const Tensor& prepared,
                             const std::vector<Update>& updates) {
  Layers layers(model.parameters(), Mode::kInference);
  const Tensor features = model.features(layers, prepared);
  std::vector<Tensor> stage = middle_stage(layers.outputs());
  if (stage.empty()) stage = {features};
  const Tensor middle = stage[stage.size() / 3], late = stage.front();
  const int channels = std::min({middle.size(-1), late.size(-1), kMostChannels});
  std::vector outputs{log_softmax(model.head(layers, features)), patches_of(middle, channels),
                      patches_of(late, channels), features};
  shape_ = outputs[1].shape();
  if (const Tensor maps = before_last_shrinking(layers.outputs())) outputs.push_back(mean(relu(maps), {1, 2}));
  for (const Tensor& depth : std::span(outputs).subspan(kFirstDepth)) {
    trait_groups_.push_back(std::min(depth.size(1), kMostChannels));
  }
  return compile(inputs, outputs, updates);
}

std::vector<Look> Looker::look(std::initializer_list<HostData> inputs) {
  program_.run(inputs);
  std::vector<Look> looks(shape_[0]);
  for (int output = 0; output < kFirstDepth + std::ssize(trait_groups_); ++output) {
    const std::vector<float> rows = program_.output(output);
    const std::size_t length = rows.size() / looks.size();
    for (std::size_t n = 0; n < looks.size(); ++n) {
      const std::span row = std::span(rows).subspan(n * length, length);
      if (output >= kFirstDepth) {
        append_traits(row, trait_groups_[output - kFirstDepth], looks[n].traits);
      } else {
        const std::array places{&looks[n].log_probabilities, &looks[n].patches.middle, &looks[n].patches.late};
        places[output]->assign_range(row);
      }
    }
  }
  return looks;
}

double distance_from(int label, const Distances& distances) {
  return distances.parts[label] + kWeightOfLayout * distances.layouts[label];
}

// A lead that is stronger than usual excuses nothing, as a scene can give a network's strongest.
double score_of(const Look& look, const Distances& distances, const weights::Gestures& gestures) {
  return distance_from(look.label(), distances) + kWeightOfLead * std::max(1 - look.lead() / gestures.usual_lead, 0.0);
}

double claim_of(int other, const Look& look, const Distances& distances) {
  return distances.parts[look.label()] / distances.parts[other];
}

double strangeness_of(const Look& look, const Distances& distances, const weights::Gestures& gestures) {
  double strangeness = score_of(look, distances, gestures) / gestures.limits[look.label()];
  for (int other = gestures.classes; other < gestures.count(); ++other) {
    strangeness = std::max(strangeness, claim_of(other, look, distances) / gestures.limits[other]);
  }
  return strangeness;
}

}  // namespace signet::tasks::live
