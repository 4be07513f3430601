// Turns a stream's packets into frames, and frames into the pixels that a player would show.
#pragma once

#include <cstdint>
#include <span>

#include "io/ffmpeg.hpp"
#include "io/scaler.hpp"
#include "io/video.hpp"

namespace signet::io::ffmpeg {

class Decoder {
 public:
  enum class Outcome : std::uint8_t { kFrame, kNeedsPacket, kEnded };

  Decoder(const AVStream& stream, int threads);

  // Unless the packet is `wanted`, its frame may be left out if no other frame is predicted from it.
  void send(const AVPacket& packet, bool wanted = true);
  // Asks for the frames that are held back. After the last of them the decoder is as new.
  void drain();
  // Throws on damage, which a player would paint over. With several threads it may also throw on a harmless oddity.
  Outcome receive(AVFrame& frame);

 private:
  Handle<AVCodecContext> context_;
};

class Presenter {
 public:
  Presenter(const AVStream& stream, int threads);

  // Upright, and with square pixels.
  FrameSize shown_size(const AVFrame& frame) const;
  void to_rgb(const AVFrame& frame, FrameSize size, std::span<std::uint8_t> rgb);

 private:
  Orientation orientation_;
  AVRational pixel_shape_;  // the container's, which overrules a frame's own
  Scaler scaler_;
};

bool is_interlaced(const AVFrame& frame);

}  // namespace signet::io::ffmpeg
