// A GPU takes some twenty instructions to divide integers, and three if the divisor is known beforehand.
#pragma once

#include <bit>
#include <cstdint>

#include "kernels/window.hpp"

namespace signet::kernels {

// Divides any int that is not negative, by a multiplication and a shift (Granlund and Montgomery, 1994).
class Divisor {
 public:
  Divisor() = default;
  // An axis may be empty, and is then never divided by.
  explicit Divisor(int value) : value_(value) {
    if (value == 0) return;
    shift_ = static_cast<int>(std::bit_width(static_cast<std::uint32_t>(value - 1)));
    multiplier_ = static_cast<std::uint32_t>((((std::uint64_t{1} << shift_) - value) << 32) / value + 1);
  }

  SIGNET_HD int value() const { return value_; }

  SIGNET_HD int quotient(int number) const {
    const auto bits = static_cast<std::uint32_t>(number);
    return static_cast<int>((static_cast<std::uint32_t>(std::uint64_t{bits} * multiplier_ >> 32) + bits) >> shift_);
  }

  // Returns the remainder, and leaves the quotient in `number`.
  SIGNET_HD int split(int& number) const {
    const int whole = number;
    number = quotient(whole);
    return whole - number * value_;
  }

 private:
  int value_ = 1;
  int shift_ = 0;
  std::uint32_t multiplier_ = 1;
};

struct Pixel {
  int image;
  Dims at;
};

// Dims::position() for the positions of a whole batch.
class Numbering {
 public:
  Numbering() = default;
  explicit Numbering(Dims size) : d_(size.d), h_(size.h), w_(size.w) {}

  SIGNET_HD Pixel locate(int number) const {
    const int w = w_.split(number);
    const int h = h_.split(number);
    const int d = d_.split(number);
    return {number, {d, h, w}};
  }

 private:
  Divisor d_, h_, w_;
};

}  // namespace signet::kernels
