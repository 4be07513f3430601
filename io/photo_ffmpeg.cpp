#include "io/photo_ffmpeg.hpp"

#include <fmt/core.h>

#include <cstring>

#include "io/ffmpeg.hpp"
#include "io/scaler.hpp"

namespace signet::io {
namespace {

using ffmpeg::check;
using ffmpeg::Handle;
using ffmpeg::own;

constexpr const char* kFailure = "cannot be decoded";

AVCodecID codec_of(PhotoFormat format) {
  switch (format) {
    case PhotoFormat::kJpeg:
      return AV_CODEC_ID_MJPEG;
    case PhotoFormat::kPng:
      return AV_CODEC_ID_PNG;
    case PhotoFormat::kWebp:
      return AV_CODEC_ID_WEBP;
    case PhotoFormat::kBmp:
      return AV_CODEC_ID_BMP;
    case PhotoFormat::kGif:
      return AV_CODEC_ID_GIF;
    case PhotoFormat::kTiff:
      return AV_CODEC_ID_TIFF;
    case PhotoFormat::kPnm:
      return AV_CODEC_ID_PPM;
    case PhotoFormat::kUnknown:
      break;
  }
  return AV_CODEC_ID_NONE;
}

// From here on the decoder fails on damage instead of painting over it. Any earlier, it would also fail on metadata
// that it does not know.
int start_pixels(AVCodecContext* decoder, AVFrame* frame, int flags) {
  decoder->err_recognition = AV_EF_EXPLODE;
  return avcodec_default_get_buffer2(decoder, frame, flags);
}

Handle<AVFrame> decode(std::string_view bytes, AVCodecID codec) {
  const auto decoder = own(avcodec_alloc_context3(avcodec_find_decoder(codec)));
  decoder->max_pixels = kMaxPhotoPixels;
  decoder->get_buffer2 = start_pixels;
  decoder->flags |= AV_CODEC_FLAG_BITEXACT;
  decoder->idct_algo = FF_IDCT_SIMPLE;
  check(avcodec_open2(decoder.get(), nullptr, nullptr), kFailure);

  const auto packet = own(av_packet_alloc());
  check(av_new_packet(packet.get(), static_cast<int>(bytes.size())), kFailure);
  std::memcpy(packet->data, bytes.data(), bytes.size());

  auto frame = own(av_frame_alloc());
  int status = avcodec_send_packet(decoder.get(), packet.get());
  if (status >= 0) status = avcodec_receive_frame(decoder.get(), frame.get());
  if (status == AVERROR(EINVAL)) {
    throw std::runtime_error(fmt::format("is damaged, or has more than the limit of {} pixels", kMaxPhotoPixels));
  }
  check(status, "is damaged, or of a rare kind that cannot be decoded");
  return frame;
}

Photo to_rgb(const AVFrame& frame) {
  Photo photo{frame.width, frame.height, std::vector<std::uint8_t>(std::size_t{3} * frame.width * frame.height)};
  ffmpeg::Scaler scaler;
  copy_upright(scaler.to_rgb(frame, frame.width, frame.height, ffmpeg::kAccurateScaling | SWS_BITEXACT), {},
               photo.rgb.data());
  return photo;
}

}  // namespace

Photo decode_with_ffmpeg(std::string_view bytes, PhotoFormat format) {
  ffmpeg::silence();
  return to_rgb(*decode(bytes, codec_of(format)));
}

std::string why_not_a_photo(std::string_view bytes) {
  if (bytes.empty()) return "is empty";
  std::string start(bytes.substr(0, 1 << 16));
  // These share MP4's container, and would pass for video below.
  for (const char* brand : {"ftyphei", "ftypmif1", "ftypavif"}) {
    if (start.find(brand) == 4) return "is a HEIC or AVIF photo, which cannot be read: save it as JPEG or PNG";
  }

  ffmpeg::silence();
  const int size = static_cast<int>(start.size());
  start.append(AVPROBE_PADDING_SIZE, '\0');
  const AVProbeData probe{.filename = "", .buf = reinterpret_cast<unsigned char*>(start.data()), .buf_size = size};
  int score = AVPROBE_SCORE_RETRY;  // a weaker match is a guess
  if (const AVInputFormat* format = av_probe_input_format2(&probe, 1, &score)) {
    const std::string_view name = format->name;
    if (!name.ends_with("_pipe") && name != "ico") return "is a video or sound file, not a photo";
    return fmt::format("is a picture in a format that cannot be read ({}): save it as JPEG or PNG",
                       name.substr(0, name.rfind('_')));
  }
  if (start[start.find_first_not_of(" \t\r\n")] == '<') return "is a web page or other markup, not a photo";
  return "is not a photo: it is none of JPEG, PNG, WebP, BMP, GIF, TIFF, PGM and PPM";
}

}  // namespace signet::io
