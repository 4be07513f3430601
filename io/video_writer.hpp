#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "io/video.hpp"

namespace signet::io {

// Whether its extension is one that VideoWriter knows: .mp4, .mov, .mkv or .avi, in any letter case.
bool can_write_video(const std::filesystem::path& path);

// Writes a video for people to watch. The file appears only at commit(). Players need even sides, so an odd one is
// stretched by a pixel.
class VideoWriter {
 public:
  // The codec is FFmpeg's default for the container.
  VideoWriter(const std::filesystem::path& path, FrameSize size, double rate);
  ~VideoWriter();

  // `rgb` is [height, width, 3].
  void write(std::span<const std::uint8_t> rgb);
  void commit();

 private:
  class Encoding;

  std::filesystem::path path_;
  std::unique_ptr<Encoding> encoding_;
};

}  // namespace signet::io
