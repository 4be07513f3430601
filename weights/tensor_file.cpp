#include "weights/tensor_file.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "io/file.hpp"
#include "weights/container.hpp"
#include "weights/model_description.hpp"
#include "weights/readers/readers.hpp"

namespace signet::weights {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxFileBytes = std::size_t{1} << 35;

TensorFile read_safetensors(const fs::path& path) {
  const auto file = std::make_shared<const SafetensorsFile>(path);
  if (file->metadata().contains(kFormatKey)) throw std::runtime_error("is a Signet model file already");
  return {.origin = Origin::kSafetensors, .tensors = file->tensors(), .owners = {file}};
}

TensorFile read_any(const fs::path& path) {
  const Container container = container_of(path);
  Allowance allowance(fs::file_size(path));
  if (container == Container::kSafetensors) return read_safetensors(path);
  if (container == Container::kZip) {
    const Zip zip(path, allowance);
    return zip.has("model.weights.h5") ? read_keras_zip(zip, allowance) : read_torch_zip(zip, allowance);
  }
  std::string bytes = io::read_file(path, kMaxFileBytes);
  if (container == Container::kHdf5) return read_keras_hdf5(bytes, allowance);
  if (container == Container::kPickle) return read_torch_stream(std::move(bytes), allowance);
  return read_darknet(std::move(bytes));
}

// IEEE binary16: a sign, 5 bits of exponent and 10 of fraction.
float from_half(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  float size = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 != 0 ? -size : size;
}

template <class Element, class ToFloat>
std::vector<float> each_as_float(std::span<const std::byte> bytes, const ToFloat& to_float) {
  std::vector<float> values(bytes.size() / sizeof(Element));
  for (std::size_t i = 0; i < values.size(); ++i) {
    Element element;
    std::memcpy(&element, &bytes[i * sizeof element], sizeof element);
    values[i] = static_cast<float>(to_float(element));
  }
  return values;
}

}  // namespace

std::span<const std::byte> TensorFile::keep(std::string bytes) {
  const auto kept = std::make_shared<const std::string>(std::move(bytes));
  owners.push_back(kept);
  return std::as_bytes(std::span(*kept));
}

TensorFile read_tensors(const fs::path& path) {
  return io::naming_the_file(path, [&] {
    TensorFile file = read_any(path);
    if (file.tensors.empty()) throw std::runtime_error("holds no tensors");
    return file;
  });
}

std::vector<float> floats_of(const NamedTensor& tensor) {
  if (tensor.dtype == "F32") return each_as_float<float>(tensor.bytes, std::identity());
  if (tensor.dtype == "F64") return each_as_float<double>(tensor.bytes, std::identity());
  if (tensor.dtype == "F16") return each_as_float<std::uint16_t>(tensor.bytes, from_half);
  if (tensor.dtype == "BF16") return each_as_float<kernels::Bfloat16>(tensor.bytes, kernels::to_float);
  throw std::runtime_error(fmt::format("the tensor {} is {}, where floats are needed", tensor.name, tensor.dtype));
}

std::string describe_type(const NamedTensor& tensor) {
  return fmt::format("{} [{}]", tensor.dtype, fmt::join(tensor.shape, ", "));
}

}  // namespace signet::weights
