// Synthetic photos of simple hand shapes, so that Signet can be tried with no download.
#pragma once

#include <cstdint>
#include <filesystem>

namespace signet::tasks {

// Writes class folders with `count` PNG files each. Every hand has its own place, size, tilt and colours.
void draw_hands(const std::filesystem::path& folder, int count, int size, std::uint64_t seed);

}  // namespace signet::tasks
