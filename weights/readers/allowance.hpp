#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string_view>

namespace signet::weights {

// How many bytes a file may unpack to. Compression, shared storage and strides of 0 all let a small file claim any
// size, whereas real weights hardly compress.
class Allowance {
 public:
  explicit Allowance(std::uint64_t file_bytes) : left_(8 * file_bytes + (64 << 20)) {}

  std::uint64_t left() const { return left_; }

  // Takes the size of an array, and returns it. Throws, naming `what`, if that much is not left.
  std::uint64_t take(std::string_view what, std::uint64_t bytes, std::span<const std::int64_t> shape = {}) {
    bool fits = true;
    for (const std::int64_t extent : shape)
      fits = fits && extent >= 0 && !__builtin_mul_overflow(bytes, extent, &bytes);
    if (!fits || bytes > left_) {
      throw std::runtime_error(fmt::format("{} claims far more bytes than a file of this size can hold", what));
    }
    left_ -= bytes;
    return bytes;
  }

 private:
  std::uint64_t left_;
};

}  // namespace signet::weights
