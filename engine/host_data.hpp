#pragma once

#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

#include "engine/shape.hpp"

namespace signet {

template <class T>
concept Element = std::is_same_v<T, float> || std::is_same_v<T, std::int32_t> || std::is_same_v<T, std::uint8_t>;

template <Element T>
inline constexpr DType kDTypeOf = std::is_same_v<T, float> ? DType::kFloat32
                                  : sizeof(T) == 4         ? DType::kInt32
                                                           : DType::kUint8;

using Bytes = std::vector<std::byte>;

std::vector<float> to_floats(const TensorType& type, const Bytes& bytes);

// Borrows the elements of a vector, array or span, on their way to a tensor.
struct HostData {
  DType element;
  std::span<const std::byte> bytes;

  HostData(DType type, std::span<const std::byte> raw) : element(type), bytes(raw) {}

  template <std::ranges::contiguous_range Range>
    requires Element<std::ranges::range_value_t<Range>>
  HostData(const Range& range)  // NOLINT(google-explicit-constructor)
      : HostData(kDTypeOf<std::ranges::range_value_t<Range>>, std::as_bytes(std::span(range))) {}

  // Throws unless these are exactly the elements of a tensor of this type. `what` names that tensor.
  void check_fills(const TensorType& type, const char* what) const;
};

}  // namespace signet
