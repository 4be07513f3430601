#include "weights/convert.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/file.hpp"
#include "weights/convert_darknet.hpp"
#include "weights/darknet_cfg.hpp"
#include "weights/keras_sequential.hpp"
#include "weights/labels.hpp"
#include "weights/match.hpp"

namespace signet::weights {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kModels[] = {"vgg16", "mobilenet", kAnyI3d, kPytorchI3d, kWlasl, "yolo-face", "sequential"};

// torchvision numbers the layers of VGG16, ReLUs and pools included. timm renames the dense ones.
std::map<std::string, std::string> vgg16_torch_names(const TensorFile& file, const Model& model) {
  const bool timm = std::ranges::any_of(
      file.tensors, [](const NamedTensor& tensor) { return tensor.name.ends_with("pre_logits.fc1.weight"); });
  std::map<std::string, std::string> names{{"fc1", timm ? "pre_logits.fc1" : "classifier.0"},
                                           {"fc2", timm ? "pre_logits.fc2" : "classifier.3"},
                                           {"predictions", timm ? "head.fc" : "classifier.6"}};
  for (int number = 0; const LayerSummary& layer : model.summary()) {
    if (!layer.name.starts_with("block")) continue;
    names[layer.name] = fmt::format("features.{}", number);
    number += layer.parameters > 0 ? 2 : 1;
  }
  return names;
}

// Of a dense layer's weight, or 0 if it is none.
std::int64_t outputs_of(const TensorFile& file, const NamedTensor& weight) {
  if (weight.shape.size() < 2 || weight.bytes.empty()) return 0;
  return file.origin == Origin::kKeras ? weight.shape.back() : weight.shape.front();
}

// From the first layer of the top that is missing or of another width, the file's top is not ours, whatever its names.
void drop_replaced_top(const TensorFile& file, const Model& model, Match& match) {
  bool replaced = false;
  const auto drop = [&](const std::string& layer) {
    if (replaced) std::erase_if(match.sources, [&](const auto& source) { return layer_of(source.first) == layer; });
  };
  for (const std::string& layer : match.architecture.top) {
    const auto theirs = match.sources.find(layer + ".weight");
    replaced = replaced || theirs == match.sources.end() ||
               outputs_of(file, *theirs->second) != model.parameters().named().at(theirs->first).shape()[0];
    drop(layer);
  }
  drop(match.architecture.head);
}

Match match_vgg16(const TensorFile& file) {
  Match match{vgg16()};
  const Model model = outline(match.architecture);
  if (file.origin == Origin::kKeras) {
    match.architecture.input.colours = {.channels = Channels::kBgr, .offset = {-103.939F, -116.779F, -123.68F}};
    match.rescales = read_keras_input(file.keras_config, match.architecture.input);
    match.sources = find_in_keras(file, model);
  } else {
    match.architecture.input.crop = 224.0 / 256;
    const auto names = vgg16_torch_names(file, model);
    match.sources = find_in_torch(file, model, [&](const std::string& layer) { return names.at(layer); });
  }
  drop_replaced_top(file, model, match);
  check_keras_steps(file.keras_config, match);
  return match;
}

Match match_mobilenet(const TensorFile& file) {
  if (file.origin != Origin::kKeras)
    throw std::runtime_error("is no Keras file, and mobilenet converts only from those");
  Match match{mobilenet()};
  match.sources = find_in_keras(file, outline(match.architecture));
  match.rescales = read_keras_input(file.keras_config, match.architecture.input);
  check_keras_steps(file.keras_config, match);
  // Every other layer has a power of two fewer channels than the last, so this width rounds them all as Keras did.
  if (const auto last = match.sources.find("conv_pw_13_bn.scale"); last != match.sources.end()) {
    const std::vector<std::int64_t>& shape = last->second->shape;
    if (shape.size() == 1) set_width(match.architecture, static_cast<double>(shape[0]) / 1024);
  }
  return match;
}

Match match_sequential(const TensorFile& file, const ConversionJob& job, Conversion& result) {
  if (file.origin != Origin::kKeras) throw UnsupportedModel("it holds weights but no architecture");
  KerasSequential keras = read_keras_sequential(file.keras_config, job.size);
  if (!keras.rescales && !job.input_range) {
    result.notes.emplace_back(
        "The file does not say how photos were scaled in training. Bytes divided by 255 are assumed: if that is "
        "wrong, give --input-range, such as -1,1 or 0,255");
  }
  std::set<std::string> unsaved;
  for (const auto& [name, value] : keras.unsaved) unsaved.insert(name);
  Sources sources = find_in_keras(file, outline(keras.architecture, numbered_classes(keras.has_head ? 1 : 0)), unsaved);
  const std::string& head = keras.architecture.head;
  if (keras.has_head && !sources.contains(head + ".weight")) throw missing_layer(file, head);
  return {std::move(keras.architecture), std::move(sources), std::move(keras.unsaved), keras.binary, keras.rescales};
}

int outputs_of_head(const TensorFile& file, const Match& match) {
  const auto head = match.sources.find(match.architecture.head + ".weight");
  if (head == match.sources.end()) return 0;
  const NamedTensor& weight = *head->second;
  const std::int64_t outputs = outputs_of(file, weight);
  constexpr int kMaxClasses = 1'000'000;
  if (outputs < (match.binary ? 1 : 2) || outputs > (match.binary ? 1 : kMaxClasses)) {
    throw std::runtime_error(
        fmt::format("the tensor {} is {}, which is no classifier's head", weight.name, describe_type(weight)));
  }
  return static_cast<int>(outputs);
}

// Only the top may be missing, and only another top may be left over.
void account_for_everything(const TensorFile& file, const Match& match, const Model& model, Conversion& result) {
  const Architecture& architecture = match.architecture;
  const bool whole = !model.classes().empty();
  for (const std::string& layer : model.parameters().layers()) {
    const std::size_t before = result.loaded.size();
    for (const auto& [name, source] : match.sources) {
      if (layer_of(name) != layer) continue;
      const Shape& shape = model.parameters().named().at(name).shape();
      result.loaded.push_back({name, source->name, {shape.begin(), shape.end()}});
    }
    if (result.loaded.size() > before) continue;
    if (whole || !std::ranges::contains(architecture.top, layer)) throw missing_layer(file, layer);
    result.left_new.push_back(layer);
  }
  if (!whole) result.left_new.push_back(architecture.head);
  result.skipped.append_range(left_over(file, match.sources, model));
}

// "32x32, RGB from -1 to 1"
std::string in_words(const InputRecipe& input) {
  const std::string frames = input.clip ? fmt::format("{} frames of ", input.clip->frames) : "";
  const std::string size = fmt::format("{}{}x{}", frames, input.width, input.height);
  if (input.is_flow()) return fmt::format("{}, flow of up to {} pixels from -1 to 1", size, input.clip->flow_bound);
  constexpr std::array kChannels{"RGB", "BGR", "grey"};
  const Colours& colours = input.colours;
  std::vector<std::string> ranges;
  ranges.reserve(colours.count());
  for (int c = 0; c < colours.count(); ++c) {
    ranges.push_back(fmt::format("{:.4g} to {:.4g}", colours.offset[c], colours.offset[c] + 255 * colours.scale[c]));
  }
  if (std::ranges::count(ranges, ranges.front()) == colours.count()) ranges.resize(1);
  return fmt::format("{}, {} from {}", size, kChannels.at(static_cast<std::size_t>(colours.channels)),
                     fmt::join(ranges, ", "));
}

void write_model(const TensorFile& file, Match match, const ConversionJob& job, Conversion& result) {
  InputRecipe& input = match.architecture.input;
  if (job.size) input.width = input.height = *job.size;
  if (job.input_range) {
    if (input.is_flow()) throw std::runtime_error("takes flow, which has no --input-range");
    if (match.rescales) throw std::runtime_error("scales its own input, so it takes no --input-range");
    input.colours = Colours::in_range(job.input_range->front(), job.input_range->back(), input.colours.channels);
  }
  const int outputs = outputs_of_head(file, match);
  const Model theirs = outline(match.architecture, numbered_classes(outputs));
  account_for_everything(file, match, theirs, result);
  WeightValues values = rearranged(file, match.sources, theirs);
  for (const auto& [name, value] : match.unsaved)
    values[name].assign(theirs.parameters().named().at(name).count(), value);
  if (match.binary) {  // sigmoid(z) is the second half of softmax(0, z)
    for (const char* part : {".weight", ".bias"}) {
      std::vector<float>& row = values.at(match.architecture.head + part);
      row.insert(row.begin(), row.size(), 0);
    }
  }

  result.notes.append_range(match.notes);
  result.model = match.architecture.name;
  result.input = in_words(input);
  result.classes = match.binary ? 2 : outputs;
  if (outputs == 0) {
    if (!job.labels.empty()) throw std::runtime_error("has no head, so it has no classes for --labels to name");
    result.notes.push_back(fmt::format("It has no head. Train one with: signet train {} DATA --weights {}",
                                       result.model, job.out.native()));
  } else if (job.labels.empty()) {
    result.notes.emplace_back("The classes are numbered from 0. To name them, give --labels FILE");
  }
  result.class_names = job.labels.empty() ? numbered_classes(result.classes) : read_labels(job.labels, result.classes);
  ModelSnapshot(outline(match.architecture, result.class_names), std::move(values)).write(job.out);
}

void write_plain(const TensorFile& file, const ConversionJob& job, Conversion& result) {
  write_safetensors(job.out, file.tensors);
  for (const NamedTensor& tensor : file.tensors) result.loaded.push_back({tensor.name, tensor.name, tensor.shape});
  if (file.origin == Origin::kDarknet) {
    result.notes.emplace_back(
        "A Darknet file does not state its length, so it may be cut off. For a model, give its .cfg as --as");
  }
}

void check_job(const ConversionJob& job) {
  if (!job.model.empty() && !names_a_cfg(job.model) && !std::ranges::contains(kModels, job.model)) {
    throw std::invalid_argument(
        fmt::format("weights convert as {} or a .cfg, not '{}'", fmt::join(kModels, ", "), job.model));
  }
  if (const auto range = job.input_range;
      range && !(range->front() < range->back() && std::isfinite(range->back() - range->front()))) {
    throw std::invalid_argument("the input range must be a lower number and a higher one, such as -1,1");
  }
  for (const fs::path& input : {job.file, job.labels}) {
    std::error_code either_is_missing;
    if (fs::equivalent(input, job.out, either_is_missing)) {
      throw std::invalid_argument(fmt::format("{} is an input, which convert never overwrites", job.out.native()));
    }
  }
  if (job.out.extension() != ".safetensors") {
    throw std::invalid_argument(fmt::format("--out must end in .safetensors, and {} does not", job.out.native()));
  }
}

}  // namespace

Conversion convert(const ConversionJob& job) {
  check_job(job);
  const TensorFile file = read_tensors(job.file);
  Conversion result{.skipped = file.skipped};
  io::naming_the_file(job.file, [&] {
    if (job.model == "yolo-face" || names_a_cfg(job.model)) {
      result.input = in_words(convert_darknet(file, job, result));
      return;
    }
    if (job.model == "vgg16") return write_model(file, match_vgg16(file), job, result);
    if (job.model == "mobilenet") return write_model(file, match_mobilenet(file), job, result);
    if (job.model == kAnyI3d || job.model == kPytorchI3d || job.model == kWlasl) {
      return write_model(file, match_i3d(file, job.model), job, result);
    }
    try {
      write_model(file, match_sequential(file, job, result), job, result);
    } catch (const UnsupportedModel& reason) {
      const std::string why =
          fmt::format("gives no model, as {}. For VGG16, MobileNet or I3D, give --as", reason.what());
      if (!job.model.empty() || !job.labels.empty() || job.size || job.input_range) throw std::runtime_error(why);
      result.notes.push_back("The file " + why);
      write_plain(file, job, result);
    }
  });
  return result;
}

}  // namespace signet::weights
