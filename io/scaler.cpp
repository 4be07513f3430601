#include "io/scaler.hpp"

namespace signet::io::ffmpeg {
namespace {

constexpr const char* kFailure = "has pixels that cannot be turned into RGB";

// The library looks at neither tag by itself. It only infers the range from the pixel format.
void follow_colour_tags(SwsContext& context, const AVFrame& frame) {
  int *from = nullptr, *to = nullptr;
  int from_full = 0, to_full = 0, brightness = 0, contrast = 0, saturation = 0;
  check(sws_getColorspaceDetails(&context, &from, &from_full, &to, &to_full, &brightness, &contrast, &saturation),
        kFailure);
  if (frame.color_range != AVCOL_RANGE_UNSPECIFIED) from_full = frame.color_range == AVCOL_RANGE_JPEG ? 1 : 0;
  check(sws_setColorspaceDetails(&context, sws_getCoefficients(frame.colorspace), from_full, to, to_full, brightness,
                                 contrast, saturation),
        kFailure);
}

}  // namespace

Handle<AVFrame> new_frame(int width, int height, AVPixelFormat format) {
  auto frame = own(av_frame_alloc());
  frame->width = width;
  frame->height = height;
  frame->format = format;
  check(av_frame_get_buffer(frame.get(), 0), "has no room for a frame");
  return frame;
}

StoredPixels Scaler::to_rgb(const AVFrame& frame, int width, int height, int flags) {
  const std::array<int, 8> job{frame.width,       frame.height, frame.format, frame.colorspace,
                               frame.color_range, width,        height,       flags};
  if (job != prepared_for_) {
    Handle<SwsContext> context(sws_getContext(frame.width, frame.height, static_cast<AVPixelFormat>(frame.format),
                                              width, height, AV_PIX_FMT_RGB24, flags, nullptr, nullptr, nullptr));
    if (!context) throw std::runtime_error(kFailure);
    follow_colour_tags(*context, frame);
    rgb_ = new_frame(width, height, AV_PIX_FMT_RGB24);
    context_ = std::move(context);
    prepared_for_ = job;
  }
  check(sws_scale(context_.get(), frame.data, frame.linesize, 0, frame.height, rgb_->data, rgb_->linesize), kFailure);
  return {rgb_->data[0], width, height, rgb_->linesize[0]};
}

}  // namespace signet::io::ffmpeg
