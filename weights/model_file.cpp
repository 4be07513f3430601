#include "weights/model_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include "io/file.hpp"
#include "layers/fp8.hpp"
#include "weights/container.hpp"
#include "weights/face_detector.hpp"
#include "weights/rejection.hpp"

namespace signet::weights {
namespace {

namespace fs = std::filesystem;
using io::FileError;

WeightValues values_of(const Model& model) {
  WeightValues values;
  for (const auto& [name, parameter] : model.parameters().named()) values[name] = parameter.values();
  return values;
}

SafetensorsFile open_model_file(const fs::path& path) {
  const auto advice = [&](const char* content, const char* last_words) {
    return FileError(path, fmt::format("holds {}, not a model. Make a model file first, with\n"
                                       "  signet convert {} --as MODEL --out MODEL_FILE\n"
                                       "where MODEL is vgg16, mobilenet, i3d, yolo-face or a .cfg. {}",
                                       content, path.native(), last_words));
  };
  if (container_of(path) != Container::kSafetensors) {
    throw advice("another tool's weights", "A Keras Sequential model needs no --as");
  }
  SafetensorsFile file(path);
  if (file.metadata().contains(kFormatKey)) return file;
  if (file.metadata().contains("signet_checkpoint")) {
    throw FileError(path, fmt::format("is a checkpoint, which only --resume reads. Its run's model is {}",
                                      (path.parent_path() / "model.safetensors").native()));
  }
  throw advice("plain named tensors", "If they came from Keras, convert the original file instead");
}

void check_type(const fs::path& path, const NamedTensor& tensor, const Variable& parameter) {
  if (tensor.dtype == "F32" && std::ranges::equal(tensor.shape, parameter.shape())) return;
  throw FileError(path, fmt::format("{} is {} [{}], where F32 {} is needed", tensor.name, tensor.dtype,
                                    fmt::join(tensor.shape, ", "), to_string(parameter.shape())));
}

}  // namespace

void require_finite(const std::string& name, std::span<const float> values) {
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) throw NotFinite(name);
}

ModelSnapshot::ModelSnapshot(const Model& model) : ModelSnapshot(model, values_of(model)) {}

ModelSnapshot::ModelSnapshot(const Model& model, WeightValues values)
    : metadata_(describe(model)), faces_(model.input().faces) {
  for (auto& [name, elements] : values) {
    require_finite(name, elements);
    weights_[name] = {model.parameters().named().at(name).shape(), std::move(elements)};
  }
}

void ModelSnapshot::write(const fs::path& path) const {
  std::vector<NamedTensor> tensors;
  tensors.reserve(weights_.size());
  for (const auto& [name, weight] : weights_) {
    tensors.push_back({name, "F32", {weight.shape.begin(), weight.shape.end()}, HostData(weight.values).bytes});
  }
  Metadata metadata = metadata_;
  if (faces_) add_carried(*faces_->detector, tensors, metadata);
  write_safetensors(path, tensors, metadata);
}

ModelFile::ModelFile(const fs::path& path) : path_(path), file_(open_model_file(path)) {
  io::naming_the_file(path, [&] {
    description_ = read_description(file_.metadata());
    if (auto& faces = description_.architecture.input.faces) faces->detector = read_carried(file_);
    check_tensors();
  });
}

void ModelFile::check_tensors() const {
  const Model model(architecture(), classes(), architecture().input, Device::open("cpu"));
  const std::map<std::string, Variable>& needed = model.parameters().named();
  for (const NamedTensor& tensor : file_.tensors()) {
    if (tensor.name.starts_with(kRejectionPrefix) || tensor.name.ends_with(kRangeSuffix)) continue;
    if (architecture().input.faces && tensor.name.starts_with(kFaceDetectorPrefix)) continue;
    if (!needed.contains(tensor.name)) {
      throw FileError(path_, fmt::format("{} has no tensor {}", architecture().name, tensor.name));
    }
    check_type(path_, tensor, needed.at(tensor.name));
  }
  for (const auto& [name, parameter] : needed) {
    const bool in_top = architecture().is_detector() || std::ranges::contains(architecture().top, layer_of(name));
    const bool optional = classes().empty() && in_top;
    if (file_.find(name) == nullptr && !optional) throw FileError(path_, "the tensor " + name + " is missing");
  }
}

void ModelFile::assign(const std::string& name, const Variable& parameter) const {
  const NamedTensor& tensor = *file_.find(name);
  check_type(path_, tensor, parameter);
  std::vector<float> values(parameter.count());
  std::memcpy(values.data(), tensor.bytes.data(), tensor.bytes.size());
  io::naming_the_file(path_, [&] { require_finite(name, values); });
  parameter.assign(values);
}

Model ModelFile::load(const Device& device) const {
  if (classes().empty()) {
    throw FileError(path_, fmt::format("has no head and no classes, so it must be trained first, with\n"
                                       "  signet train {} DATA --weights {}",
                                       architecture().name, path_.native()));
  }
  Model model(architecture(), classes(), architecture().input, device);
  for (const auto& [name, parameter] : model.parameters().named()) assign(name, parameter);
  return model;
}

Architecture ModelFile::architecture_for(const Architecture& wanted) const {
  // A .cfg is followed, as Darknet follows it, and takes the weights of the layers that have the same numbers.
  if (wanted.name == darknet().name && wanted.is_detector() && architecture().is_detector()) {
    Architecture described = wanted;
    const Colours& theirs = architecture().input.colours;
    if (theirs.count() == wanted.input.colours.count()) described.input.colours = theirs;
    return described;
  }
  if (wanted.name == architecture().name) return architecture();
  if (wanted.frame_network != architecture().name) {
    const std::string_view needed = wanted.frame_network.empty() ? wanted.name : wanted.frame_network;
    throw FileError(path_, fmt::format("holds {}, not {}", architecture().name, needed));
  }
  Architecture fed = wanted;
  fed.settings = architecture().settings;
  fed.input.width = architecture().input.width;
  fed.input.height = architecture().input.height;
  fed.input.colours = architecture().input.colours;
  return fed;
}

std::vector<std::string> ModelFile::load_body(Model& model) const {
  const InputRecipe input = architecture_for(model.architecture()).input;
  if (input.prepared_shape(1).back() != model.input().prepared_shape(1).back()) {
    throw FileError(
        path_, fmt::format("holds weights for {}, which cannot take {}", to_string(input), to_string(model.input())));
  }
  // A detector's heads also say where things are, so they are kept unless the number of classes changes.
  std::vector<std::string> replaced{architecture().head};
  if (model.classes().size() != classes().size()) {
    replaced.append_range(model.architecture().settings.darknet.head_layers());
  }
  std::set<std::string> left;
  for (const auto& [name, parameter] : model.parameters().named()) {
    if (std::ranges::contains(replaced, layer_of(name)) || file_.find(name) == nullptr) {
      left.insert(layer_of(name));
    } else {
      assign(name, parameter);
    }
  }
  std::vector<std::string> in_order;
  for (const std::string& layer : model.parameters().layers()) {
    if (left.contains(layer)) in_order.push_back(layer);
  }
  return in_order;
}

}  // namespace signet::weights
