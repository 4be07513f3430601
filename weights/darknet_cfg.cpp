#include "weights/darknet_cfg.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/file.hpp"
#include "io/lines.hpp"
#include "io/names.hpp"
#include "models/model.hpp"
#include "weights/cfg_sections.hpp"

namespace signet::weights {
namespace {

constexpr int kMaxFilters = 1 << 16;
constexpr int kMaxWindow = 64;  // and stride
constexpr int kMaxClasses = 2000;
constexpr std::size_t kMaxRouted = 32;
constexpr Index kMaxParameters = Index{1} << 31;

// These only say how Darknet trains. Signet has recipes of its own.
constexpr std::string_view kNetTrainingKeys =
    "batch subdivisions momentum decay angle saturation exposure hue learning_rate burn_in max_batches policy steps "
    "scales step scale power gamma flip blur gaussian_noise mixup cutmix mosaic mosaic_bound label_smooth_eps max_crop "
    "min_crop max_ratio min_ratio aspect adam b1 b2 eps ema_alpha loss_scale max_chart_loss sgdr_cycle sgdr_mult "
    "learning_rate_min resize_step weights_reject_freq equidistant_point badlabels_rejection_percentage "
    "num_sigmas_reject_badlabels adversarial_lr attention use_cuda_graph";
constexpr std::string_view kLayerTrainingKeys = "stopbackward onlyforward learning_rate dont_update train_only_bn";
constexpr std::string_view kYoloTrainingKeys =
    "jitter random resize truth_thresh iou_loss iou_thresh_kind iou_normalizer cls_normalizer obj_normalizer "
    "delta_normalizer uc_normalizer max max_delta objectness_smooth label_smooth_eps focal_loss counters_per_class";

InputRecipe read_net(CfgSection& section, InputRecipe input) {
  for (const char* key : {"width", "height", "channels"}) {
    if (!section.has(key)) section.refuse(key, fmt::format("has no {}", key));
  }
  input.width = section.integer("width", 0, 1, kMaxInputSide);
  input.height = section.integer("height", 0, 1, kMaxInputSide);
  const int channels = section.integer("channels", 0, 1, 3);
  if (channels == 2) section.refuse("channels", "is neither grey nor RGB");
  input.colours.channels = channels == 1 ? Channels::kGrey : Channels::kRgb;
  input.letterbox = section.integer("letter_box", 0, 0, 1) == 1;
  section.ignore(kNetTrainingKeys);
  section.refuse_unread_keys();
  return input;
}

Section kind_of(const CfgSection& section) {
  if (section.name() == "conv") return Section::kConvolutional;
  if (section.name() == "max") return Section::kMaxPool;
  if (section.name() == "avg") return Section::kAveragePool;
  const auto found = std::ranges::find(kSectionNames, section.name());
  if (found != kSectionNames.end()) return static_cast<Section>(found - kSectionNames.begin());
  throw std::runtime_error(fmt::format("line {}: {} is no section that Signet knows; those are: {}", section.line(),
                                       io::excerpt("[" + section.name() + "]"), fmt::join(kSectionNames, ", ")));
}

DarknetActivation read_activation(CfgSection& section, DarknetActivation absent) {
  return static_cast<DarknetActivation>(
      section.choice("activation", static_cast<int>(absent), kDarknetActivationNames));
}

// A negative number counts back from this layer, which has the number `own`.
std::vector<int> read_sources(CfgSection& section, const std::string& key, int own, std::size_t most) {
  std::vector<int> sources = section.integers(key, -kMaxCfgLayers, kMaxCfgLayers);
  if (sources.empty()) section.refuse(key, "has no " + key);
  if (sources.size() > most) section.refuse(key, fmt::format("names more layers than {}", most));
  for (int& source : sources) {
    if (source < 0) source += own;
    if (source < 0 || source >= own) section.refuse(key, fmt::format("names no layer before this one, {}", own));
  }
  return sources;
}

void read_convolution(CfgSection& section, DarknetLayer& layer) {
  layer.filters = section.integer("filters", 1, 1, kMaxFilters);
  layer.size = section.integer("size", 1, 1, kMaxWindow);
  layer.stride = section.integer("stride", 1, 1, kMaxWindow);
  layer.padding = section.integer("padding", 0, 0, kMaxWindow);
  if (section.integer("pad", 0, 0, kMaxWindow) != 0) layer.padding = layer.size / 2;  // it is a flag
  layer.groups = section.integer("groups", 1, 1, kMaxFilters);
  layer.batch_norm = section.integer("batch_normalize", 0, 0, 1) == 1;
  layer.activation = read_activation(section, DarknetActivation::kLogistic);
  section.allow_only("dilation", 1);
  for (const char* key : {"antialiasing", "binary", "xnor"}) section.allow_only(key, 0);
}

// AlexeyAB's Darknet takes the distance of two boxes off their IoU, for the last two kinds.
float read_distance_power(CfgSection& section) {
  const float beta = section.number("beta_nms", 0.6F, 0.01F, 100);
  return std::array{0.0F, 0.6F, beta}.at(section.choice("nms_kind", 0, std::array{"default", "greedynms", "diounms"}));
}

void read_yolo(CfgSection& section, DarknetLayer& layer, Darknet& network) {
  const int count = section.integer("num", 1, 1, kernels::kMaxAnchors);
  const std::vector<float> sides = section.numbers("anchors", 1e-3F, 16 * kMaxInputSide);
  if (std::ssize(sides) != 2 * count) section.refuse("anchors", fmt::format("needs {} pairs as its anchors", count));
  for (int i = 0; i < count; ++i) layer.anchors.push_back({sides[2 * i], sides[2 * i + 1]});
  layer.mask = section.integers("mask", 0, count - 1);
  if (std::ssize(layer.mask) > count) section.refuse("mask", "is longer than num");
  for (int i = 0; i < count && !section.has("mask"); ++i) layer.mask.push_back(i);
  layer.reach = section.number("scale_x_y", 1, 0.5F, 4);
  layer.matching = {section.number("ignore_thresh", 0.5F, 0, 1), section.number("iou_thresh", 1, 0, 1)};
  network.distance_power = read_distance_power(section);  // the last head's counts
  section.allow_only("new_coords", 0);
  section.ignore(kYoloTrainingKeys);

  const int classes = section.integer("classes", 20, 1, kMaxClasses);
  if (network.classes != 0 && network.classes != classes) {
    section.refuse("classes", fmt::format("differs from the {} classes of the head before", network.classes));
  }
  network.classes = classes;
  const auto filters = static_cast<int>(layer.mask.size()) * (kernels::kFirstClass + classes);
  const DarknetLayer before = network.layers.empty() ? layer : network.layers.back();
  if (before.section != Section::kConvolutional || before.filters != filters || before.groups != 1 ||
      before.batch_norm) {
    section.refuse("", fmt::format("must follow a [convolutional] with filters={}, which is {} anchors x (5 + {} "
                                   "classes), and without groups or batch norm",
                                   filters, layer.mask.size(), classes));
  }
}

// In Darknet a [yolo] passes on a partly decoded head. Signet decodes heads only at the end.
void refuse_reading_a_head(const CfgSection& section, const DarknetLayer& layer, const Darknet& network) {
  std::vector<int> sources = layer.from;
  if (layer.section != Section::kRoute && !network.layers.empty())
    sources.push_back(static_cast<int>(network.layers.size()) - 1);
  for (const int source : sources) {
    if (network.layers[source].section != Section::kYolo) continue;
    section.refuse("", fmt::format("reads the output of the [yolo] on line {}, which is not supported",
                                   network.layers[source].line));
  }
}

DarknetLayer read_layer(CfgSection& section, Darknet& network) {
  const auto own = static_cast<int>(network.layers.size());
  DarknetLayer layer{.section = kind_of(section), .line = section.line()};
  switch (layer.section) {
    case Section::kConvolutional:
      read_convolution(section, layer);
      break;
    case Section::kMaxPool:
      layer.stride = section.integer("stride", 1, 1, kMaxWindow);
      layer.size = section.integer("size", layer.stride, 1, kMaxWindow);
      layer.padding = section.integer("padding", layer.size - 1, 0, 2 * kMaxWindow);
      break;
    case Section::kShortcut:
    case Section::kScaleChannels:
      layer.from = read_sources(section, "from", own, 1);
      layer.activation = read_activation(section, DarknetActivation::kLinear);
      break;
    case Section::kRoute:
      layer.from = read_sources(section, "layers", own, kMaxRouted);
      layer.groups = section.integer("groups", 1, 1, kMaxFilters);
      layer.group = section.integer("group_id", 0, 0, layer.groups - 1);
      break;
    case Section::kUpsample:
      layer.stride = section.integer("stride", 2, 1, kMaxWindow);
      section.allow_only("scale", 1);
      break;
    case Section::kDropout:
      layer.probability = section.number("probability", 0.2F, 0, 0.99F);
      break;
    case Section::kYolo:
      read_yolo(section, layer, network);
      break;
    case Section::kAveragePool:
      break;
  }
  refuse_reading_a_head(section, layer, network);
  section.ignore(kLayerTrainingKeys);
  section.refuse_unread_keys();
  return layer;
}

std::string keys_of(const DarknetLayer& layer, const Darknet& network) {
  const char* activation = kDarknetActivationNames.at(static_cast<std::size_t>(layer.activation));
  std::vector<float> sides;
  for (const Anchor& anchor : layer.anchors) sides.insert(sides.end(), {anchor.width, anchor.height});
  std::string window = fmt::format("size={}\nstride={}\npadding={}\n", layer.size, layer.stride, layer.padding);
  switch (layer.section) {
    case Section::kConvolutional:
      return fmt::format("filters={}\n{}groups={}\nbatch_normalize={:d}\nactivation={}\n", layer.filters, window,
                         layer.groups, layer.batch_norm, activation);
    case Section::kMaxPool:
      return window;
    case Section::kShortcut:
    case Section::kScaleChannels:
      return fmt::format("from={}\nactivation={}\n", layer.from.at(0), activation);
    case Section::kRoute:
      return fmt::format("layers={}\ngroups={}\ngroup_id={}\n", fmt::join(layer.from, ","), layer.groups, layer.group);
    case Section::kUpsample:
      return fmt::format("stride={}\n", layer.stride);
    case Section::kDropout:
      return fmt::format("probability={}\n", layer.probability);
    case Section::kYolo:
      return fmt::format("num={}\nanchors={}\nmask={}\nclasses={}\nscale_x_y={}\nignore_thresh={}\niou_thresh={}\n",
                         layer.anchors.size(), fmt::join(sides, ","), fmt::join(layer.mask, ","), network.classes,
                         layer.reach, layer.matching.ignore_above, layer.matching.also_from) +
             (network.distance_power > 0 ? fmt::format("nms_kind=diounms\nbeta_nms={}\n", network.distance_power) : "");
    case Section::kAveragePool:
      break;
  }
  return "";
}

Darknet read_layers(std::span<CfgSection> sections) {
  if (std::ssize(sections) > kMaxCfgLayers) {
    throw std::runtime_error(fmt::format("has more than the limit of {} layers", kMaxCfgLayers));
  }
  Darknet network;
  for (CfgSection& section : sections) network.layers.push_back(read_layer(section, network));
  if (network.classes == 0) throw std::runtime_error("has no [yolo] section, so it is no detector");
  return network;
}

std::vector<CfgSection> sections_of(std::string_view text) {
  if (text.size() > kMaxCfgBytes) throw std::runtime_error(fmt::format("is longer than {} bytes", kMaxCfgBytes));
  std::vector<CfgSection> sections = split_cfg(text);
  if (sections.empty()) throw std::runtime_error("is empty");
  return sections;
}

}  // namespace

Architecture parse_cfg(std::string_view text) {
  std::vector<CfgSection> sections = sections_of(text);
  if (sections[0].name() != "net" && sections[0].name() != "network") {
    throw std::runtime_error(fmt::format("line {}: a Darknet .cfg starts with [net]", sections[0].line()));
  }
  Architecture architecture = darknet();
  architecture.input = read_net(sections[0], architecture.input);
  architecture.settings.darknet = read_layers(std::span(sections).subspan(1));
  architecture.published_classes = architecture.settings.darknet.classes;
  return architecture;
}

Darknet parse_cfg_layers(std::string_view text) {
  std::vector<CfgSection> sections = sections_of(text);
  return read_layers(sections);
}

Architecture read_cfg(const std::filesystem::path& path) {
  return io::naming_the_file(path, [&] {
    Architecture architecture = parse_cfg(io::read_file(path, kMaxCfgBytes));
    const Model outline(architecture, {}, architecture.input, Device::open("cpu"));
    Index parameters = 0;
    for (const LayerSummary& layer : outline.summary()) parameters += layer.parameters;
    if (parameters > kMaxParameters) throw std::runtime_error("has more than the limit of 2^31 parameters");
    return architecture;
  });
}

std::string write_cfg_layers(const Darknet& network) {
  std::string text;
  for (const DarknetLayer& layer : network.layers) {
    text += fmt::format("[{}]\n{}", kSectionNames.at(static_cast<std::size_t>(layer.section)), keys_of(layer, network));
  }
  return text;
}

bool names_a_cfg(std::string_view model) { return io::name_key(model).ends_with(".cfg"); }

Architecture find_architecture(const std::string& model) {
  return names_a_cfg(model) ? read_cfg(model) : architecture_named(model);
}

}  // namespace signet::weights
