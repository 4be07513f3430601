#include "engine/device.hpp"

#include <fmt/core.h>

#include <charconv>
#include <stdexcept>

#include "kernels/device.hpp"

namespace signet {
namespace {

std::unique_ptr<kernels::Device> open_backend(std::string_view name, kernels::Tier highest) {
  if (name == "auto") name = kernels::survey_cuda().devices.empty() ? "cpu" : "cuda";
  if (name == "cpu") return kernels::open_cpu();
  if (name == "cuda") name = "cuda:0";
  if (constexpr std::string_view kPrefix = "cuda:"; name.starts_with(kPrefix)) {
    int index = 0;
    const auto [end, error] = std::from_chars(name.begin() + kPrefix.size(), name.end(), index);
    if (error == std::errc() && end == name.end() && index >= 0) return kernels::open_cuda(index, highest);
  }
  throw std::invalid_argument(fmt::format("unknown device '{}': give auto, cpu, cuda or cuda:N", name));
}

Precision best_precision(kernels::Tier tier) {
  return tier >= kernels::Tier::kTensorCore ? Precision::kBfloat16 : Precision::kFloat32;
}

}  // namespace

struct Device::Arena {
  kernels::Memory memory;
  std::size_t bytes = 0;
};

std::string to_string(Precision precision) { return precision == Precision::kFloat32 ? "fp32" : "bf16"; }

Device Device::open(std::string_view name, std::optional<Precision> precision, kernels::Tier highest) {
  return Device(open_backend(name, highest), precision);
}

Device::Device(std::shared_ptr<kernels::Device> backend, std::optional<Precision> precision)
    : backend_(std::move(backend)),
      arena_(std::make_shared<Arena>()),
      precision_(precision.value_or(best_precision(backend_->info().tier))) {
  if (precision_ == Precision::kBfloat16 && !is_gpu()) {
    throw kernels::DeviceError("bf16 needs a GPU: the CPU computes in fp32");
  }
}

const std::string& Device::name() const { return backend_->info().name; }
bool Device::is_gpu() const { return backend_->info().tier != kernels::Tier::kCpu; }
std::size_t Device::free_bytes() const { return backend_->free_bytes(); }

std::string Device::description() const {
  const kernels::DeviceInfo& info = backend_->info();
  const std::string tier = is_gpu() ? fmt::format("{} kernels, ", name_of(info.tier)) : "";
  return fmt::format("{} ({}), {}{}", info.name, info.description, tier, to_string(precision_));
}

std::byte* Device::arena(std::size_t bytes) const {
  if (bytes > arena_->bytes) {
    *arena_ = {};  // first, so that the old and the new never need room together
    *arena_ = {backend_->allocate(bytes), bytes};
  }
  return arena_->memory.get();
}

std::size_t Device::arena_bytes() const { return arena_->bytes; }

}  // namespace signet
