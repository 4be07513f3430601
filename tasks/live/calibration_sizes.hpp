// How many photos a Calibration draws and how much it fits, which the check of a run's memory must know too.
#pragma once

#include <algorithm>
#include <cstddef>

#include "tasks/live/rehearsal.hpp"

namespace signet::tasks::live {

// Of all classes together, unless they are very many.
inline constexpr std::size_t kFitted = 320, kValidated = 128, kDecoys = 64, kLeftOut = 256;
inline constexpr std::size_t kMostEach = 24;  // of one class

// A class's part of these photos, in whole batches of a Rehearsal.
inline std::size_t share_of(std::size_t photos, std::size_t classes) {
  constexpr std::size_t kBatch = Rehearsal::kBatch;
  return std::clamp(photos / classes / kBatch * kBatch, kBatch, kMostEach);
}

inline constexpr int kWhitenedRows = 8192;  // patches

// Many gestures get fewer of both, to bound the file and a frame's time.
inline int parts_for_each(std::size_t gestures) { return 16 * std::clamp<int>(512 / gestures, 1, 8); }
inline int layouts_for_each(std::size_t classes) { return std::clamp<int>(512 / classes, 1, 16); }

// The empty room is guessed from so many.
inline std::size_t photos_for_empty_room(const InputRecipe& input) {
  constexpr Index kBytes = 16 << 20;
  return std::clamp<Index>(kBytes / input.photo_bytes(), 8, 104);
}

}  // namespace signet::tasks::live
