// Max and average pooling. Padding never takes part: it neither wins a maximum nor counts towards a mean.
#pragma once

#include <cstdint>

#include "kernels/recorders.hpp"
#include "kernels/view.hpp"
#include "kernels/window.hpp"

namespace signet::kernels {

enum class Pooling : std::uint8_t {
  kAverage,
  kMax,
  kRectifiedMax,  // max(0, window): a ReLU and the max pooling after it
};

// Max pooling leaves one byte for each output: the tap that won, and among equals the first. Where no tap of a
// rectified window is above zero there is no winner, so the byte holds the ReLU's derivative as well.
inline constexpr std::uint8_t kNoWinner = 255;

// x is [batch][input][channels]; y and the winners, which are dense, are [batch][output][channels].
struct PoolForward {
  Pooling kind;
  int batch;
  Window window;
  View x, y;
  std::uint8_t* winners = nullptr;  // null when no gradient will be asked for
};

struct PoolGradient {
  Pooling kind;
  int batch;
  Window window;
  View dy, dx;
  const std::uint8_t* winners = nullptr;  // null for an average
};

}  // namespace signet::kernels
