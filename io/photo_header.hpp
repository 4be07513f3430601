// What must be known of a photo's file before it is decoded, and what the decoders do not tell.
#pragma once

#include <cstdint>
#include <string_view>

namespace signet::io {

enum class PhotoFormat { kUnknown, kJpeg, kPng, kWebp, kBmp, kGif, kTiff, kPnm };

struct PhotoHeader {
  PhotoFormat format = PhotoFormat::kUnknown;
  std::int64_t width = 0;  // as claimed; 0 where the limit on pixels is left to FFmpeg
  std::int64_t height = 0;
  int orientation = 1;           // EXIF's, from 1 to 8
  bool cut_off = false;          // decoders paint what is missing grey, or leave a progressive photo blurred
  bool unnamed_colours = false;  // four channels without Adobe's word on what they are, which each decoder guesses at
  bool suits_stb = false;
};

PhotoHeader read_photo_header(std::string_view bytes);

}  // namespace signet::io
