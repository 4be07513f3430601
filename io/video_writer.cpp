#include "io/video_writer.hpp"

extern "C" {
#include <libavutil/dict.h>
#include <libavutil/imgutils.h>
}

#include <algorithm>
#include <cmath>

#include "io/file.hpp"
#include "io/names.hpp"
#include "io/scaler.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;
using namespace ffmpeg;

constexpr const char* kFailure = "cannot be written";

// Null for an extension that is not known.
const char* container_for(const fs::path& path) {
  const std::string extension = name_key(path.extension().native());
  if (extension == ".mp4") return "mp4";
  if (extension == ".mov") return "mov";
  if (extension == ".mkv") return "matroska";
  return extension == ".avi" ? "avi" : nullptr;
}

Handle<AVCodecContext> open_encoder(FrameSize size, double rate, VideoWriter::Timing timing,
                                    const AVOutputFormat& container) {
  constexpr int kFinestClock = 65535;  // MPEG-4's
  auto encoder = own(avcodec_alloc_context3(avcodec_find_encoder(container.video_codec)));
  encoder->width = size.width + size.width % 2;
  encoder->height = size.height + size.height % 2;
  encoder->pix_fmt = AV_PIX_FMT_YUV420P;
  encoder->colorspace = AVCOL_SPC_SMPTE170M;  // what the scaler makes by default
  encoder->color_range = AVCOL_RANGE_MPEG;
  encoder->framerate = av_d2q(std::clamp(rate, 0.01, 1000.0), kFinestClock);
  encoder->time_base = av_inv_q(encoder->framerate);
  if (timing == VideoWriter::Timing::kByFrame) {
    encoder->time_base = {1, 60'000};  // in which the usual rates have whole steps
    encoder->max_b_frames = 0;         // so that the container's durations are those of the frames as they are shown
  }
  encoder->thread_count = codec_threads();
  if ((container.flags & AVFMT_GLOBALHEADER) != 0) encoder->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
  // A steady quality, rather than a bit rate that suits one size. An encoder ignores the settings that it lacks.
  encoder->flags |= AV_CODEC_FLAG_QSCALE;
  encoder->global_quality = 3 * FF_QP2LAMBDA;
  AVDictionary* options = nullptr;
  check(av_dict_set(&options, "preset", "veryfast", 0), kFailure);
  const int status = avcodec_open2(encoder.get(), nullptr, &options);
  av_dict_free(&options);
  check(status, kFailure);
  return encoder;
}

}  // namespace

class VideoWriter::Encoding {
 public:
  Encoding(const fs::path& path, FrameSize size, double rate, Timing timing)
      : file_(path),
        bytes_(bytes_of(file_.descriptor(), true)),
        rgb_(new_frame(size.width, size.height, AV_PIX_FMT_RGB24)) {
    AVFormatContext* container = nullptr;
    check(avformat_alloc_output_context2(&container, nullptr, container_for(path), nullptr), kFailure);
    container_.reset(container);
    container->pb = bytes_.get();
    encoder_ = open_encoder(size, rate, timing, *container->oformat);
    step_ = av_rescale_q(1, av_inv_q(encoder_->framerate), encoder_->time_base);
    scaler_ = own(sws_getContext(size.width, size.height, AV_PIX_FMT_RGB24, encoder_->width, encoder_->height,
                                 encoder_->pix_fmt, kAccurateScaling, nullptr, nullptr, nullptr));

    stream_ = avformat_new_stream(container, nullptr);
    if (stream_ == nullptr) throw std::bad_alloc();
    check(avcodec_parameters_from_context(stream_->codecpar, encoder_.get()), kFailure);
    stream_->time_base = encoder_->time_base;
    stream_->avg_frame_rate = encoder_->framerate;
    check(avformat_write_header(container, nullptr), kFailure);
  }

  void write(std::span<const std::uint8_t> rgb, std::optional<double> time) {
    const int row_bytes = 3 * rgb_->width;
    if (std::ssize(rgb) != std::int64_t{row_bytes} * rgb_->height) {
      throw std::invalid_argument("VideoWriter: `rgb` has the wrong size");
    }
    av_image_copy_plane(rgb_->data[0], rgb_->linesize[0], rgb.data(), row_bytes, row_bytes, rgb_->height);
    const auto frame = new_frame(encoder_->width, encoder_->height, encoder_->pix_fmt);
    check(sws_scale(scaler_.get(), rgb_->data, rgb_->linesize, 0, rgb_->height, frame->data, frame->linesize),
          kFailure);
    frame->quality = encoder_->global_quality;
    const std::int64_t wanted = time ? std::llround(*time / av_q2d(encoder_->time_base)) : last_ ? *last_ + step_ : 0;
    last_ = frame->pts = std::max(wanted, last_.value_or(-1) + 1);
    encode(frame.get());
  }

  void commit() {
    encode(nullptr);
    check(av_write_trailer(container_.get()), kFailure);
    avio_flush(bytes_.get());
    check(bytes_->error, kFailure);
    file_.commit();
  }

 private:
  // Null asks for the frames that are held back.
  void encode(const AVFrame* frame) {
    check(avcodec_send_frame(encoder_.get(), frame), kFailure);
    const auto packet = own(av_packet_alloc());
    for (;;) {
      const int status = avcodec_receive_packet(encoder_.get(), packet.get());
      if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) return;
      check(status, kFailure);
      packet->duration = step_;
      av_packet_rescale_ts(packet.get(), encoder_->time_base, stream_->time_base);
      check(av_interleaved_write_frame(container_.get(), packet.get()), kFailure);
    }
  }

  OutputFile file_;
  Handle<AVIOContext> bytes_;
  Handle<AVFrame> rgb_;  // has padding, as the scaler may read past the end of a row
  Handle<AVFormatContext> container_;
  Handle<AVCodecContext> encoder_;
  Handle<SwsContext> scaler_;
  AVStream* stream_;
  std::int64_t step_;  // this and the last frame's time are in the encoder's ticks
  std::optional<std::int64_t> last_;
};

bool can_write_video(const fs::path& path) { return container_for(path) != nullptr; }

VideoWriter::VideoWriter(const fs::path& path, FrameSize size, double rate, Timing timing) : path_(path) {
  if (!can_write_video(path)) throw FileError(path, "must end in .mp4, .mov, .mkv or .avi to be written as a video");
  silence();
  encoding_ = naming_the_file(path, [&] { return std::make_unique<Encoding>(path, size, rate, timing); });
}

VideoWriter::~VideoWriter() = default;

void VideoWriter::write(std::span<const std::uint8_t> rgb, std::optional<double> time) {
  naming_the_file(path_, [&] { encoding_->write(rgb, time); });
}

void VideoWriter::commit() {
  naming_the_file(path_, [&] { encoding_->commit(); });
}

}  // namespace signet::io
