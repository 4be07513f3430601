#include "io/video/decoder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace signet::io::ffmpeg {
namespace {

constexpr const char* kDamaged = "is damaged";

// Null if the stream has none.
const std::int32_t* display_matrix(const AVStream& stream) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 100)
  const AVPacketSideData* side = av_packet_side_data_get(
      stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
  const std::uint8_t* bytes = side != nullptr ? side->data : nullptr;
#else
  const std::uint8_t* bytes = av_stream_get_side_data(&stream, AV_PKT_DATA_DISPLAYMATRIX, nullptr);
#endif
  return reinterpret_cast<const std::int32_t*>(bytes);
}

// The matrix shows the stored point (x, y) at (a x + c y, b x + d y). It is rounded to the nearest quarter turn.
Orientation orientation_of(const AVStream& stream) {
  const std::int32_t* matrix = display_matrix(stream);
  if (matrix == nullptr) return {};
  const std::int64_t a = matrix[0], b = matrix[1], c = matrix[3], d = matrix[4];
  if (std::abs(a) >= std::abs(b)) return {.mirror_x = a < 0, .mirror_y = d < 0};
  return {.mirror_x = b < 0, .mirror_y = c < 0, .swap_axes = true};
}

// Most decoders paint over damage and flag the frame. Those of HEVC and JPEG flag nothing, and that of H.264 loses
// flags between its threads, so these are told to fail instead. Not all can be: FFmpeg 5.1 then aborts on MPEG-4.
bool must_fail_on_damage(AVCodecID codec, int threads) {
  return codec == AV_CODEC_ID_HEVC || codec == AV_CODEC_ID_MJPEG || (codec == AV_CODEC_ID_H264 && threads != 1);
}

}  // namespace

Decoder::Decoder(const AVStream& stream, int threads) {
  const AVCodecParameters& coding = *stream.codecpar;
  const AVCodec* codec = avcodec_find_decoder(coding.codec_id);
  if (codec == nullptr) {
    throw std::runtime_error(
        fmt::format("is coded as {}, which FFmpeg cannot decode", avcodec_get_name(coding.codec_id)));
  }
  if (std::int64_t{coding.width} * coding.height > kMaxFramePixels) {
    throw std::runtime_error(
        fmt::format("has {}x{} pixels, more than the limit of {}", coding.width, coding.height, kMaxFramePixels));
  }
  context_ = own(avcodec_alloc_context3(codec));
  check(avcodec_parameters_to_context(context_.get(), &coding), kDamaged);
  context_->max_pixels = kMaxFramePixels;
  context_->thread_count = threads;
  if (must_fail_on_damage(coding.codec_id, threads)) context_->err_recognition = AV_EF_EXPLODE;
  check(avcodec_open2(context_.get(), nullptr, nullptr), "cannot be decoded");
}

// In HEVC, a frame that is marked as no reference may still be one for a higher layer.
void Decoder::send(const AVPacket& packet, bool wanted) {
  context_->skip_frame = wanted || context_->codec_id != AV_CODEC_ID_H264 ? AVDISCARD_DEFAULT : AVDISCARD_NONREF;
  check(avcodec_send_packet(context_.get(), &packet), kDamaged);
}

void Decoder::drain() { check(avcodec_send_packet(context_.get(), nullptr), kDamaged); }

Decoder::Outcome Decoder::receive(AVFrame& frame) {
  const int status = avcodec_receive_frame(context_.get(), &frame);
  if (status == AVERROR(EAGAIN)) return Outcome::kNeedsPacket;
  if (status == AVERROR_EOF) {
    avcodec_flush_buffers(context_.get());
    return Outcome::kEnded;
  }
  check(status, kDamaged);
  if (frame.decode_error_flags != 0) throw std::runtime_error("is damaged: part of a frame is missing");
  return Outcome::kFrame;
}

Presenter::Presenter(const AVStream& stream, int threads)
    : orientation_(orientation_of(stream)), pixel_shape_(stream.sample_aspect_ratio), scaler_(threads) {}

FrameSize Presenter::shown_size(const AVFrame& frame) const {
  constexpr double kMostStretch = 16;
  double stretch = av_q2d(pixel_shape_.num > 0 ? pixel_shape_ : frame.sample_aspect_ratio);
  if (!(stretch >= 1 / kMostStretch && stretch <= kMostStretch)) stretch = 1;  // unknown
  const int width = std::max(1, static_cast<int>(std::lround(frame.width * stretch)));
  return orientation_.swap_axes ? FrameSize{frame.height, width} : FrameSize{width, frame.height};
}

// At the stored size the library has a converter of its own that is eight times as fast, and that OpenCV and the
// ffmpeg command use too. Asking for accuracy would turn it off.
void Presenter::to_rgb(const AVFrame& frame, FrameSize size, std::span<std::uint8_t> rgb) {
  if (orientation_.swap_axes) std::swap(size.width, size.height);
  const int flags = size == FrameSize{frame.width, frame.height} ? SWS_BILINEAR : kAccurateScaling;
  copy_upright(scaler_.to_rgb(frame, size.width, size.height, flags), orientation_, rgb.data());
}

bool is_interlaced(const AVFrame& frame) {
#ifdef AV_FRAME_FLAG_INTERLACED
  return (frame.flags & AV_FRAME_FLAG_INTERLACED) != 0;
#else
  return frame.interlaced_frame != 0;
#endif
}

}  // namespace signet::io::ffmpeg
