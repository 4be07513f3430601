#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "kernels/tier.hpp"

namespace signet {

namespace kernels {
class Device;
}  // namespace kernels

// In bf16, what convolutions and matrix products read is rounded to bf16. Sums, weights, losses and a Program's
// outputs are float32 either way.
enum class Precision : std::uint8_t { kFloat32, kBfloat16 };

std::string to_string(Precision precision);

// Where Variables live and Programs run. Copies share one device, which one thread at a time may use.
class Device {
 public:
  // `name` is "cpu", "cuda", "cuda:N" or "auto", which takes the first GPU if there is one.
  // The default precision is bf16 on a GPU that has tensor cores for it, and float32 elsewhere.
  static Device open(std::string_view name = "auto", std::optional<Precision> precision = {},
                     kernels::Tier highest = kernels::Tier::kHopper);

  explicit Device(std::shared_ptr<kernels::Device> backend, std::optional<Precision> precision = {});

  const std::string& name() const;
  // Such as "cuda:0 (NVIDIA H100 80GB HBM3), hopper kernels, bf16".
  std::string description() const;
  bool is_gpu() const;
  std::size_t free_bytes() const;
  Precision precision() const { return precision_; }
  kernels::Device& backend() const { return *backend_; }

  // The memory that all Programs on this device take turns to keep their intermediate results in. It grows to at
  // least `bytes`, and may move when it does.
  std::byte* arena(std::size_t bytes) const;
  std::size_t arena_bytes() const;

  friend bool operator==(const Device& a, const Device& b) { return a.arena_ == b.arena_; }

 private:
  struct Arena;

  std::shared_ptr<kernels::Device> backend_;
  std::shared_ptr<Arena> arena_;
  Precision precision_;
};

}  // namespace signet
