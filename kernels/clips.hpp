// From stored clips to a network's input. A clip gets one warp for all of its frames.
#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

#include "kernels/photos.hpp"

namespace signet::kernels {

// Flow is stored as a byte for each axis: kStill + kFlowLevels * motion / bound. Stillness is exact, and a mirrored
// motion has a byte of its own, neither of which holds for the usual scale of 0 to 255.
inline constexpr int kStill = 128;
inline constexpr int kFlowLevels = 127;

struct QuantiseFlow {
  Index count;  // of bytes
  Index still;  // how many of them, at the start, stand for no motion and have no part in `flow`
  float bound;
  const float* flow;
  std::uint8_t* bytes;

  std::string_view name() const { return "quantise_flow"; }
  Index items() const { return count; }

  SIGNET_HD void operator()(Index i) const {
    const float share = i < still ? 0 : fminf(fmaxf(flow[i - still] / bound, -1), 1);
    bytes[i] = static_cast<std::uint8_t>(kStill + rintf(kFlowLevels * share));
  }
};

// Gives each frame a pick and its clip's warp, so that SamplePhotos can take RGB clips for so many photos.
struct SpreadOverFrames {
  int batch, frames;
  int stored;
  const std::int32_t* picks;  // [batch], or null to take the clips in order
  const Warp* warps;          // [batch], or null
  std::int32_t* frame_picks;  // [batch][frames]
  Warp* frame_warps;

  std::string_view name() const { return "spread_over_frames"; }
  Index items() const { return Index{batch} * frames; }

  SIGNET_HD void operator()(Index item) const {
    const auto slot = static_cast<int>(item / frames);
    const int pick = picks != nullptr ? picks[slot] : slot;
    frame_picks[item] = pick >= 0 && pick < stored ? pick * frames + static_cast<int>(item % frames) : -1;
    if (warps != nullptr) frame_warps[item] = warps[slot];
  }
};

// y is the flow of the warped clip, in units of the bound: a field is resampled as a photo is, and its vectors turn,
// grow and flip with the picture. Beyond its edges a field goes on as it ends.
struct SampleFlow {
  int batch, frames, height, width;
  int stored;
  const std::uint8_t* clips;  // [stored][frames][height][width][2]
  const std::int32_t* picks;  // [batch], or null to take the clips in order; a pick out of range gives NaN
  const Warp* warps;          // [batch], or null for no augmentation
  View y;                     // a third channel is zero

  std::string_view name() const { return "sample_flow"; }
  Index items() const { return Index{batch} * height * width; }

  // An item is one pixel of all the frames, which share its geometry.
  SIGNET_HD void operator()(Index item) const {
    const int area = height * width;
    const auto slot = static_cast<int>(item / area);
    const auto pixel = static_cast<int>(item - Index{slot} * area);
    const int pick = picks != nullptr ? picks[slot] : slot;
    const bool known = pick >= 0 && pick < stored;
    const Warp warp = warps != nullptr ? warps[slot] : Warp{1, 0, 0, 1};

    const float dx = static_cast<float>(pixel % width) - static_cast<float>(width - 1) / 2;
    const int row = pixel / width;
    const float dy = static_cast<float>(row) - static_cast<float>(height - 1) / 2;
    const Between across = locate(warp.x_by_x * dx + warp.x_by_y * dy, warp.x_shift, width);
    const Between down = locate(warp.y_by_x * dx + warp.y_by_y * dy, warp.y_shift, height);
    // The warp leads from the output to the source, so a motion in the source goes through its inverse.
    const float scale = 1 / (kFlowLevels * (warp.x_by_x * warp.y_by_y - warp.x_by_y * warp.y_by_x));

    const std::uint8_t* field = clips + Index{known ? pick : 0} * frames * area * 2;
    for (int frame = 0; frame < frames; ++frame, field += Index{area} * 2) {
      const float u = interpolate(field, across, down);
      const float v = interpolate(field + 1, across, down);
      store((Index{slot} * frames + frame) * area + pixel,
            known ? bounded(scale * (warp.y_by_y * u - warp.x_by_y * v)) : NAN,
            known ? bounded(scale * (warp.x_by_x * v - warp.y_by_x * u)) : NAN);
    }
  }

 private:
  struct Between {
    int first, second;
    float share;  // of the second
  };

  SIGNET_HD static Between locate(float from_centre, float shift, int size) {
    const auto last = static_cast<float>(size - 1);
    const float at = fminf(fmaxf(last / 2 + shift * static_cast<float>(size) + from_centre, 0), last);
    const auto first = static_cast<int>(at);
    return {first, first + 1 < size ? first + 1 : first, at - static_cast<float>(first)};
  }

  SIGNET_HD static float bounded(float value) { return value < -1 ? -1 : value > 1 ? 1 : value; }

  SIGNET_HD float interpolate(const std::uint8_t* axis, Between across, Between down) const {
    const auto mix = [](float a, float b, float share) { return a + (b - a) * share; };
    const auto along = [&](int row) {
      return mix(axis[(row * width + across.first) * 2], axis[(row * width + across.second) * 2], across.share);
    };
    return mix(along(down.first), along(down.second), down.share) - kStill;
  }

  // y is a tensor of its own. In bf16, writing its padding as well makes a pixel one 8-byte store.
  SIGNET_HD void store(Index pixel, float right, float down) const {
    if (y.type == DType::kBfloat16) {
      struct alignas(8) Padded {
        Bfloat16 channels[natural_pitch(DType::kBfloat16, 3)];
      };
      y.as<Padded>()[pixel] = {{to_bfloat16(right), to_bfloat16(down)}};
      return;
    }
    float* channels = y.as<float>() + y.offset(pixel, 0);
    channels[0] = right;
    channels[1] = down;
    if (y.channels == 3) channels[2] = 0;
  }
};

// A batch of samples that are floats already.
struct PickRows {
  int batch, stored;
  Index width;
  const float* rows;          // [stored][width]
  const std::int32_t* picks;  // [batch]; a pick out of range gives NaN
  float* y;

  std::string_view name() const { return "pick_rows"; }
  Index items() const { return batch * width; }

  SIGNET_HD void operator()(Index item) const {
    const int pick = picks[item / width];
    y[item] = pick >= 0 && pick < stored ? rows[pick * width + item % width] : NAN;
  }
};

}  // namespace signet::kernels
