// Eight neighbouring elements at a time: one 16-byte access in bf16 on a GPU, and one vector on a CPU.
#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/view.hpp"

namespace signet::kernels {

inline constexpr int kLanes = 8;

// Loops over lanes always run to kLanes, never to a count, so that the compiler keeps the lanes in registers.
template <class T>
struct alignas(sizeof(T) == 1 ? 8 : 16) Lanes {
  T at[kLanes];

  SIGNET_HD T& operator[](int lane) { return at[lane]; }
  SIGNET_HD const T& operator[](int lane) const { return at[lane]; }
};

template <class T>
SIGNET_HD Lanes<T> splat(T value) {
  Lanes<T> lanes;
  for (T& lane : lanes.at) lane = value;
  return lanes;
}

// How many lanes are in use when `remaining` elements are left.
SIGNET_HD int lanes_for(Index remaining) { return remaining < kLanes ? static_cast<int>(remaining) : kLanes; }

template <class T>
SIGNET_HD bool moves_whole(const T* address, int count) {
  return count == kLanes && reinterpret_cast<std::uintptr_t>(address) % alignof(Lanes<T>) == 0;
}

// Lanes past `count` are zero.
template <class T>
SIGNET_HD Lanes<T> load_lanes(const T* from, int count) {
  if (moves_whole(from, count)) return *reinterpret_cast<const Lanes<T>*>(from);
  Lanes<T> lanes;
  for (int i = 0; i < kLanes; ++i) lanes[i] = i < count ? from[i] : T{};
  return lanes;
}

template <class T>
SIGNET_HD void store_lanes(T* to, int count, const Lanes<T>& lanes) {
  if (moves_whole(to, count)) {
    *reinterpret_cast<Lanes<T>*>(to) = lanes;
    return;
  }
  for (int i = 0; i < kLanes; ++i) {
    if (i < count) to[i] = lanes[i];
  }
}

// Whether `count` elements, `step` apart from row-major `position` on, are floats or bf16 that lie side by side.
SIGNET_HD bool side_by_side(const View& view, Index position, Index step, int count) {
  const bool in_one_row = view.pitch == view.channels || position % view.channels + count <= view.channels;
  return step == 1 && in_one_row && (view.type == DType::kFloat32 || view.type == DType::kBfloat16);
}

// Reads `count` elements of any type as floats, `step` apart from row-major `position` on.
SIGNET_HD Lanes<float> load_lanes(const View& view, Index position, int count, Index step = 1) {
  if (step == 0) return splat(view.load(view.offset(position)));
  Lanes<float> lanes;
  if (!side_by_side(view, position, step, count)) {
    for (int i = 0; i < kLanes; ++i) lanes[i] = i < count ? view.load(view.offset(position + i * step)) : 0;
  } else if (view.type == DType::kFloat32) {
    lanes = load_lanes(view.as<float>() + view.offset(position), count);
  } else {
    const Lanes<Bfloat16> halves = load_lanes(view.as<Bfloat16>() + view.offset(position), count);
    for (int i = 0; i < kLanes; ++i) lanes[i] = to_float(halves[i]);
  }
  return lanes;
}

SIGNET_HD void store_lanes(const View& view, Index position, int count, const Lanes<float>& lanes, Index step = 1) {
  if (!side_by_side(view, position, step, count)) {
    for (int i = 0; i < kLanes; ++i) {
      if (i < count) view.store(view.offset(position + i * step), lanes[i]);
    }
  } else if (view.type == DType::kFloat32) {
    store_lanes(view.as<float>() + view.offset(position), count, lanes);
  } else {
    Lanes<Bfloat16> halves;
    for (int i = 0; i < kLanes; ++i) halves[i] = to_bfloat16(lanes[i]);
    store_lanes(view.as<Bfloat16>() + view.offset(position), count, halves);
  }
}

// A row of `width` elements is cut into groups of lanes, and the groups of all rows are numbered in order.
struct LaneGroup {
  Index row;
  Index column;
  int count;

  SIGNET_HD static Index per_row(Index width) { return ceil_div(width, kLanes); }

  SIGNET_HD static LaneGroup numbered(Index number, Index width) {
    const Index groups = per_row(width);
    const Index row = number < groups ? 0 : number / groups;  // a flat tensor needs no division
    const Index column = (number - row * groups) * kLanes;
    return {row, column, lanes_for(width - column)};
  }
};

}  // namespace signet::kernels
