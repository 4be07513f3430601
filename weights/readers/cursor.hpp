#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string_view>

namespace signet::weights {

// Reads bytes in order, and never past their end.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : bytes_(bytes) {}
  explicit Cursor(std::span<const std::byte> bytes)
      : bytes_(reinterpret_cast<const char*>(bytes.data()), bytes.size()) {}

  std::size_t offset() const { return offset_; }
  std::size_t left() const { return bytes_.size() - offset_; }

  std::string_view take(std::uint64_t count) {
    if (count > left()) {
      throw std::runtime_error(
          fmt::format("is cut off or damaged: offset {} needs {} bytes, and {} are left", offset_, count, left()));
    }
    offset_ += count;
    return bytes_.substr(offset_ - count, count);
  }

  // Little-endian.
  template <class Number>
  Number take() {
    Number number;
    const std::string_view raw = take(sizeof number);
    std::memcpy(&number, raw.data(), raw.size());
    return number;
  }

  // Bytes that follow their count.
  template <class Count>
  std::string_view take_counted() {
    return take(take<Count>());
  }

  std::string_view take_line() {
    const std::size_t length = std::min(bytes_.find('\n', offset_) - offset_, left());
    return take(length + 1).substr(0, length);
  }

 private:
  std::string_view bytes_;
  std::size_t offset_ = 0;
};

}  // namespace signet::weights
