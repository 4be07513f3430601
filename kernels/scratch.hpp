#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/portable.hpp"

namespace signet::kernels {

// Every allocation, and every buffer inside one, starts at a multiple of this.
inline constexpr std::size_t kAlignment = 256;

// An aligned address that is not null and is never read: it stands for memory that is not yet allocated.
inline std::byte* placeholder_address() {
  return reinterpret_cast<std::byte*>(std::uintptr_t{1} << 40);  // NOLINT(performance-no-int-to-ptr)
}

// Memory that lasts for one call, and holds anything at its start. A call is recorded twice: first at the
// placeholder address, to learn how much it takes, and then in its place in the memory plan.
class Scratch {
 public:
  explicit Scratch(void* base) : base_(static_cast<std::byte*>(base)) {}

  template <class T>
  T* take(Index count) {
    std::byte* start = base_ + bytes_;
    bytes_ += round_up(static_cast<std::size_t>(count) * sizeof(T), kAlignment);
    return reinterpret_cast<T*>(start);
  }

  std::size_t bytes() const { return bytes_; }

 private:
  std::byte* base_;
  std::size_t bytes_ = 0;
};

}  // namespace signet::kernels
