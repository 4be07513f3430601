// Pictures as the bytes of a file, and bytes as text.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "io/photo.hpp"

namespace signet::io {

// `pixels` is [height, width, 1 or 3], grey or RGB. `quality` is libjpeg's, from 1 to 100.
std::string encode_jpeg(int width, int height, std::span<const std::uint8_t> pixels, int quality);
std::string encode_png(const Photo& photo);

std::string encode_base64(std::string_view bytes);

}  // namespace signet::io
