#include "weights/rejection.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "io/file.hpp"
#include "weights/safetensors.hpp"

namespace signet::weights {
namespace {

std::string name_of(const char* part) { return std::string(kRejectionPrefix) + part; }

}  // namespace

std::optional<Rejection> read_rejection(const std::filesystem::path& model_file, int classes, int width) {
  const SafetensorsFile file(model_file);
  if (file.find(name_of("limit")) == nullptr) return std::nullopt;
  const auto read = [&](const char* part, const std::vector<std::int64_t>& shape) {
    const NamedTensor* tensor = file.find(name_of(part));
    if (tensor != nullptr && tensor->dtype == "F32" && tensor->shape == shape) {
      std::vector<float> values(tensor->bytes.size() / sizeof(float));
      std::memcpy(values.data(), tensor->bytes.data(), tensor->bytes.size());
      if (std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) return values;
    }
    throw io::FileError(model_file, name_of(part) + " is missing, damaged or of another model");
  };
  return Rejection{width, read("means", {classes, width}), read("factor", {width * (width + 1) / 2}),
                   read("limit", {1}).front()};
}

void write_rejection(const std::filesystem::path& model_file, const Rejection& rejection) {
  const SafetensorsFile file(model_file);
  std::vector<NamedTensor> tensors = file.tensors();
  std::erase_if(tensors, [](const NamedTensor& tensor) { return tensor.name.starts_with(kRejectionPrefix); });
  const auto add = [&](const char* part, std::vector<std::int64_t> shape, std::span<const float> values) {
    tensors.push_back({name_of(part), "F32", std::move(shape), std::as_bytes(values)});
  };
  add("means", {std::ssize(rejection.means) / rejection.width, rejection.width}, rejection.means);
  add("factor", {std::ssize(rejection.factor)}, rejection.factor);
  add("limit", {1}, {&rejection.limit, 1});
  write_safetensors(model_file, tensors, file.metadata());
}

}  // namespace signet::weights
