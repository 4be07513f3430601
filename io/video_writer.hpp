#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>

#include "io/video.hpp"

namespace signet::io {

// Whether its extension is one that VideoWriter knows: .mp4, .mov, .mkv or .avi, in any letter case.
bool can_write_video(const std::filesystem::path& path);

// Writes a video for people to watch. The file appears only at commit(). Players need even sides, so an odd one is
// stretched by a pixel.
class VideoWriter {
 public:
  enum class Timing { kSteady, kByFrame };  // whether each frame comes with its time, and `rate` is only their mean

  // The codec is FFmpeg's default for the container.
  VideoWriter(const std::filesystem::path& path, FrameSize size, double rate, Timing timing = Timing::kSteady);
  ~VideoWriter();

  // `rgb` is [height, width, 3]. With no `time`, in seconds, it follows the last frame at the rate.
  void write(std::span<const std::uint8_t> rgb, std::optional<double> time = {});
  void commit();

 private:
  class Encoding;

  std::filesystem::path path_;
  std::unique_ptr<Encoding> encoding_;
};

}  // namespace signet::io
