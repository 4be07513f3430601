#include "weights/face_detector.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "io/content_hash.hpp"
#include "io/file.hpp"
#include "io/names.hpp"
#include "weights/model_file.hpp"

namespace signet::weights {
namespace {

std::string prefixed(const std::string& name) { return std::string(kFaceDetectorPrefix) + name; }

int face_label_among(const std::vector<std::string>& classes) {
  if (classes.size() == 1) return 0;
  const int label = io::match_names(std::array{std::string("face")}, classes).front();
  if (label >= 0) return label;
  throw std::runtime_error(classes.empty() ? "holds a detector that has no heads yet: train it first"
                                           : "finds no class named face, only " + io::some_of(classes));
}

// Its tensors are those of `file` whose names begin with `prefix`.
std::shared_ptr<const FaceDetector> read_detector(const SafetensorsFile& file, std::string_view prefix) {
  Metadata metadata;
  for (const auto& [key, text] : file.metadata()) {
    if (key.starts_with(prefix)) metadata[key.substr(prefix.size())] = text;
  }
  const auto [architecture, classes] = read_description(metadata);
  if (!architecture.is_detector()) {
    throw std::runtime_error(fmt::format("holds the classifier {}, and a face detector is needed", architecture.name));
  }
  FaceDetector detector{architecture, classes, face_label_among(classes)};
  const Model outline = detector.outline(Device::open("cpu"));
  for (const auto& [key, text] : describe(outline)) detector.content += text;
  for (const auto& [name, parameter] : outline.parameters().named()) {
    const std::string stored = std::string(prefix) + name;
    const NamedTensor* tensor = file.find(stored);
    if (tensor == nullptr || tensor->dtype != "F32" || !std::ranges::equal(tensor->shape, parameter.shape())) {
      throw std::runtime_error(fmt::format("has no tensor {} of F32 {}", stored, to_string(parameter.shape())));
    }
    std::vector<float>& values = detector.weights[name] = std::vector<float>(parameter.count());
    std::memcpy(values.data(), tensor->bytes.data(), tensor->bytes.size());
    require_finite(stored, values);
    detector.content += io::hash_bytes({reinterpret_cast<const char*>(values.data()), tensor->bytes.size()}).text();
  }
  detector.content = io::hash_bytes(detector.content).text();
  return std::make_shared<const FaceDetector>(std::move(detector));
}

}  // namespace

std::shared_ptr<const FaceDetector> load_face_detector(const std::filesystem::path& path) {
  if (const std::optional<FaceRecipe> faces = ModelFile(path).architecture().input.faces) return faces->detector;
  return io::naming_the_file(path, [&] { return read_detector(SafetensorsFile(path), ""); });
}

std::shared_ptr<const FaceDetector> read_carried(const SafetensorsFile& file) {
  try {
    return read_detector(file, kFaceDetectorPrefix);
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("its face detector is damaged: {}", error.what()));
  }
}

void add_carried(const FaceDetector& detector, std::vector<NamedTensor>& tensors, Metadata& metadata) {
  const Model outline = detector.outline(Device::open("cpu"));
  for (const auto& [key, text] : describe(outline)) metadata[prefixed(key)] = text;
  for (const auto& [name, parameter] : outline.parameters().named()) {
    const Shape& shape = parameter.shape();
    tensors.push_back({prefixed(name), "F32", {shape.begin(), shape.end()}, HostData(detector.weights.at(name)).bytes});
  }
}

}  // namespace signet::weights
