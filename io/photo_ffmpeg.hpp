// The second photo decoder, for what stb_image declines. FFmpeg sees only bytes in memory and no demuxer is opened,
// so neither a file's name nor its content can make it open anything.
#pragma once

#include <string>
#include <string_view>

#include "io/photo.hpp"
#include "io/photo_header.hpp"

namespace signet::io {

Photo decode_with_ffmpeg(std::string_view bytes, PhotoFormat format);

// Says what a file of no known photo format holds instead, such as "is a video or sound file, not a photo".
std::string why_not_a_photo(std::string_view bytes);

}  // namespace signet::io
