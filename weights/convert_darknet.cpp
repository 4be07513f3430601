// A .weights file is bare floats, convolution after convolution. Only a network says where each ends, so the count of
// floats is all that tells whether the two belong together.

#include "weights/convert_darknet.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "weights/darknet_cfg.hpp"
#include "weights/labels.hpp"
#include "weights/match.hpp"
#include "weights/model_file.hpp"

namespace signet::weights {
namespace {

// Darknet-53 as a classifier ends in a convolution from 1024 channels to ImageNet's classes.
constexpr Index kClassifierFloats = 1000 * (1024 + 1);
constexpr int kLayersOfDarknet53 = 75;

Model outline_with(Architecture architecture, const Darknet& network, std::vector<std::string> classes = {}) {
  architecture.settings.darknet = network;
  return outline(architecture, std::move(classes));
}

// The tensors of one convolution in the file's order: biases, then the rest of batch norm, then filters.
std::vector<std::string> tensors_of(const Model& model, int number) {
  const std::string name = convolution_name(number);
  const DarknetLayer& layer = model.architecture().settings.darknet.layers[number];
  if (layer.section != Section::kConvolutional) return {};
  std::vector<std::string> parts{name};
  if (!model.parameters().named().contains(name + ".weight")) {
    parts.clear();
    for (int group = 0; group < layer.groups; ++group) parts.push_back(fmt::format("{}_group{}", name, group));
  }
  std::vector<std::string> names;
  if (layer.batch_norm) {
    for (const char* part : {"shift", "scale", "mean", "variance"}) names.push_back(name + "_bn." + part);
  } else {
    for (const std::string& part : parts) names.push_back(part + ".bias");
  }
  for (const std::string& part : parts) names.push_back(part + ".weight");
  return names;
}

// How many floats the first 0, 1, 2 and so on layers take.
std::vector<Index> floats_before(const Model& model) {
  std::vector<Index> counts{0};
  for (int number = 0; number < std::ssize(model.architecture().settings.darknet.layers); ++number) {
    counts.push_back(counts.back());
    for (const std::string& name : tensors_of(model, number))
      counts.back() += model.parameters().named().at(name).count();
  }
  return counts;
}

// Darknet's filters are [outputs, inputs, taps]. Ours are [outputs, taps, inputs], or [taps, channels] if depthwise.
std::vector<float> channels_last(std::span<const float> theirs, const Shape& shape) {
  const Index channels = shape.back();
  const Index taps = shape.size() == 1 ? 1 : Index{shape[shape.size() - 3]} * shape[shape.size() - 2];
  std::vector<float> ours(theirs.size());
  for (Index start = 0; start < std::ssize(ours); start += taps * channels) {
    for (Index channel = 0; channel < channels; ++channel) {
      for (Index tap = 0; tap < taps; ++tap)
        ours[start + tap * channels + channel] = theirs[start + channel * taps + tap];
    }
  }
  return ours;
}

// What the file is taken for.
struct Reading {
  Darknet network;
  // For each of the network's layers, whether the file has it. Those that it lacks come last, or are residual blocks.
  std::vector<bool> stored;
};

Reading read_as_cfg(const Architecture& architecture, Index floats, const std::string& cfg) {
  const Darknet& network = architecture.settings.darknet;
  const std::vector<Index> counts = floats_before(outline_with(architecture, network));
  const auto layers = std::ranges::upper_bound(counts, floats) - counts.begin() - 1;
  if (counts[layers] != floats) {
    throw std::runtime_error(fmt::format("holds {} values, and {} needs {}: it is {}for another network", floats, cfg,
                                         counts.back(), floats < counts.back() ? "cut off, or " : ""));
  }
  Reading reading{network, std::vector(network.layers.size(), false)};
  std::fill_n(reading.stored.begin(), layers, true);
  return reading;
}

// Which layers of Darknet-71 are among the first `layers` of a network on Darknet-53. The added blocks end their
// groups.
std::vector<bool> shared_with_darknet53(const Darknet& ours, int layers) {
  const Darknet theirs = yolov3(kDarknet53, 1);
  std::vector<bool> shared;
  int next = 0;
  for (const DarknetLayer& layer : ours.layers) {
    const bool waits_for_halving = next < layers && theirs.layers[next].stride > layer.stride;
    shared.push_back(next < layers && !waits_for_halving);
    next += shared.back() ? 1 : 0;
  }
  return shared;
}

Reading read_as_yolo_face(const Architecture& architecture, Index floats, Conversion& result) {
  const auto counts = [&](const ResidualGroups& groups, int classes) {
    return floats_before(outline_with(architecture, yolov3(groups, classes)));
  };
  const std::vector<Index> shallow = counts(kDarknet53, 1);
  const Index per_class = counts(kDarknet53, 2).back() - shallow.back();
  const auto classes_if = [&](Index floats_of_one) {
    const bool fits = floats >= floats_of_one && (floats - floats_of_one) % per_class == 0;
    return fits ? static_cast<int>(1 + (floats - floats_of_one) / per_class) : 0;
  };

  Reading reading{architecture.settings.darknet};
  if (floats == shallow[kLayersOfDarknet53] || floats == shallow[kLayersOfDarknet53] + kClassifierFloats) {
    if (floats > shallow[kLayersOfDarknet53]) result.skipped.emplace_back("Darknet-53's classifier");
    reading.stored = shared_with_darknet53(reading.network, kLayersOfDarknet53);
  } else if (const int classes = classes_if(shallow.back()); classes > 0) {
    reading.network = yolov3(kDarknet71, classes);
    reading.stored = shared_with_darknet53(reading.network, static_cast<int>(shallow.size()) - 1);
    result.notes.emplace_back(
        "YOLOv3's own anchors are assumed. If these weights have others, give their .cfg as --as");
  } else {
    throw std::runtime_error(fmt::format(
        "holds {} values, as neither Darknet-53 ({}) nor YOLOv3 ({} for one class) does: give its .cfg as --as", floats,
        shallow[kLayersOfDarknet53], shallow.back()));
  }
  return reading;
}

WeightValues take_values(const Model& model, const std::vector<bool>& stored, std::span<const float> floats,
                         Conversion& result) {
  const std::vector<DarknetLayer>& layers = model.architecture().settings.darknet.layers;
  const auto end = static_cast<int>(stored.rend() - std::find(stored.rbegin(), stored.rend(), true));
  WeightValues values;
  for (int number = 0; number < std::ssize(layers); ++number) {
    const std::vector<std::string> names = tensors_of(model, number);
    if (!stored[number] && !names.empty()) result.left_new.push_back(convolution_name(number));
    if (number >= end) continue;
    for (const std::string& name : names) {
      const Variable& parameter = model.parameters().named().at(name);
      if (stored[number]) {
        values[name] = channels_last(floats.first(parameter.count()), parameter.shape());
        floats = floats.subspan(parameter.count());
        result.loaded.push_back({name, name, {parameter.shape().begin(), parameter.shape().end()}});
      } else {
        // An added block adds nothing at first, as its last batch norm scales by 0. That scale still has a gradient.
        const bool silent = name.ends_with(".scale") && layers[number + 1].section == Section::kShortcut;
        values[name] = silent ? std::vector<float>(parameter.count()) : Tensor(parameter * 1).values();
      }
    }
  }
  return values;
}

}  // namespace

InputRecipe convert_darknet(const TensorFile& file, const ConversionJob& job, Conversion& result) {
  if (file.origin != Origin::kDarknet)
    throw std::runtime_error("is no Darknet .weights file, as " + job.model + " needs");
  Architecture architecture = find_architecture(job.model);
  InputRecipe& input = architecture.input;
  if (job.size) input.width = input.height = *job.size;
  if (const auto range = job.input_range) {
    input.colours = Colours::in_range(range->front(), range->back(), input.colours.channels);
  }
  const std::vector<float> floats = floats_of(file.tensors.at(0));
  const Reading reading = names_a_cfg(job.model) ? read_as_cfg(architecture, std::ssize(floats), job.model)
                                                 : read_as_yolo_face(architecture, std::ssize(floats), result);
  result.model = architecture.name;
  if (reading.stored.back()) {
    result.classes = reading.network.classes;
    if (job.labels.empty())
      result.notes.emplace_back("The classes are numbered from 0. To name them, give --labels FILE");
    result.class_names =
        job.labels.empty() ? numbered_classes(result.classes) : read_labels(job.labels, result.classes);
  } else {
    if (!job.labels.empty()) throw std::runtime_error("is only a backbone, so it has no classes for --labels to name");
    result.notes.push_back(fmt::format("It is only a backbone. Train the rest with: signet train {} DATA --weights {}",
                                       job.model, job.out.native()));
  }
  const Model model = outline_with(architecture, reading.network, result.class_names);
  ModelSnapshot(model, take_values(model, reading.stored, floats, result)).write(job.out);
  return input;
}

}  // namespace signet::weights
