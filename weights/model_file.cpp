#include "weights/model_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

#include "io/file.hpp"
#include "io/names.hpp"

namespace signet::weights {
namespace {

using nlohmann::json;

constexpr const char* kFormatVersion = "1";
constexpr const char* kResizeRule = "stretch-bilinear";
constexpr const char* kChannelOrder = "rgb";

void check_finite(const std::string& name, const std::vector<float>& values) {
  if (std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) return;
  throw std::runtime_error(name + " holds values that are not finite");
}

Metadata describe(const Model& model) {
  const InputRecipe& input = model.input();
  const json recipe{{"width", input.width},      {"height", input.height}, {"resize", kResizeRule},
                    {"channels", kChannelOrder}, {"scale", input.scale},   {"offset", input.offset}};
  return {{"signet_format", kFormatVersion},
          {"architecture", std::string(model.architecture().name)},
          {"classes", json(model.classes()).dump()},
          {"input", recipe.dump()}};
}

const std::string& entry(const Metadata& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  if (found == metadata.end()) throw std::runtime_error("is no Signet model file: its metadata has no '" + key + "'");
  return found->second;
}

InputRecipe read_recipe(const json& recipe) {
  if (recipe.at("resize") != kResizeRule || recipe.at("channels") != kChannelOrder) {
    throw std::runtime_error("its input recipe has an unknown resize rule or channel order");
  }
  return {recipe.at("width"), recipe.at("height"), recipe.at("scale"), recipe.at("offset")};
}

std::vector<std::string> read_classes(const json& list) {
  auto classes = list.get<std::vector<std::string>>();
  if (classes.empty()) throw std::runtime_error("it names no classes");
  std::set<std::string> keys;
  for (const std::string& name : classes) {
    if (!keys.insert(io::name_key(name)).second) throw std::runtime_error("it names the class '" + name + "' twice");
  }
  return classes;
}

void assign(const std::string& name, const Variable& parameter, const NamedTensor* tensor) {
  if (tensor == nullptr) throw std::runtime_error("the tensor " + name + " is missing");
  if (tensor->dtype != "F32" || !std::ranges::equal(tensor->shape, parameter.shape())) {
    throw std::runtime_error(fmt::format("{} is {} [{}], where F32 {} is needed", name, tensor->dtype,
                                         fmt::join(tensor->shape, ", "), to_string(parameter.shape())));
  }
  std::vector<float> values(parameter.count());
  std::memcpy(values.data(), tensor->bytes.data(), tensor->bytes.size());
  check_finite(name, values);
  parameter.assign(values);
}

Model read_model(const SafetensorsFile& file, const Device& device) {
  const Metadata& metadata = file.metadata();
  if (const std::string& version = entry(metadata, "signet_format"); version != kFormatVersion) {
    throw std::runtime_error(
        fmt::format("is in format {}, and this Signet reads only {}: update Signet", version, kFormatVersion));
  }
  Model model(architecture_named(entry(metadata, "architecture")),
              read_classes(json::parse(entry(metadata, "classes"))), read_recipe(json::parse(entry(metadata, "input"))),
              device);
  const std::map<std::string, Variable>& parameters = model.parameters().named();
  for (const NamedTensor& tensor : file.tensors()) {
    if (!parameters.contains(tensor.name)) {
      throw std::runtime_error(fmt::format("{} has no tensor {}", model.architecture().name, tensor.name));
    }
  }
  for (const auto& [name, parameter] : parameters) assign(name, parameter, file.find(name));
  return model;
}

}  // namespace

ModelSnapshot::ModelSnapshot(const Model& model) : metadata_(describe(model)) {
  for (const auto& [name, parameter] : model.parameters().named()) {
    weights_[name] = {parameter.shape(), parameter.values()};
    check_finite(name, weights_[name].values);
  }
}

void ModelSnapshot::write(const std::filesystem::path& path) const {
  std::vector<NamedTensor> tensors;
  tensors.reserve(weights_.size());
  for (const auto& [name, weight] : weights_) {
    tensors.push_back({name, "F32", {weight.shape.begin(), weight.shape.end()}, HostData(weight.values).bytes});
  }
  write_safetensors(path, tensors, metadata_);
}

Model load_model(const std::filesystem::path& path, const Device& device) {
  const SafetensorsFile file(path);
  try {
    return read_model(file, device);
  } catch (const json::exception& error) {
    throw io::FileError(path, fmt::format("its class names or input recipe are damaged: {}", error.what()));
  } catch (const std::exception& error) {
    throw io::FileError(path, error.what());
  }
}

}  // namespace signet::weights
