#pragma once

#include <cstdint>
#include <filesystem>
#include <span>

#include "io/video.hpp"

namespace signet::io {

// `pixels` is [height, width, 1 or 3], grey or RGB. Library and settings are those of OpenCV's imwrite.
void write_jpeg(const std::filesystem::path& path, FrameSize size, std::span<const std::uint8_t> pixels);

}  // namespace signet::io
