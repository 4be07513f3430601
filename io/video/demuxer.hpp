// The packets of a file's video stream. Nothing in the file can make it open anything else.
#pragma once

#include <cstdint>
#include <filesystem>

#include "io/ffmpeg.hpp"
#include "io/file.hpp"

namespace signet::io::ffmpeg {

// Times are in microseconds, on the file's own clock.
inline constexpr AVRational kMicroseconds{1, 1'000'000};

class Demuxer {
 public:
  explicit Demuxer(const std::filesystem::path& path);

  const AVStream& stream() const { return *stream_; }
  // Whether the container has an index to seek by, and a time for every frame.
  bool can_seek() const;
  // Aims for the last key frame at or before `time`.
  void seek(std::int64_t time);

  // False at the end. A packet has at least one of its two times, and they run on where the file's clock jumps.
  bool read(AVPacket& packet);

 private:
  void open(const AVInputFormat& container);
  void mend_times(AVPacket& packet);

  InputFile file_;
  Handle<AVIOContext> bytes_;
  Handle<AVFormatContext> container_;
  AVStream* stream_ = nullptr;
  std::int64_t last_time_ = AV_NOPTS_VALUE;
  std::int64_t offset_ = 0;
};

}  // namespace signet::io::ffmpeg
