#include "io/scaler.hpp"

extern "C" {
#include <libavutil/opt.h>
}

#include <utility>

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

Handle<SwsContext> new_context(const AVFrame& from, const AVFrame& to, int flags, int threads) {
  auto context = own(sws_alloc_context());
  const std::pair<const char*, int> options[] = {
      {"srcw", from.width}, {"srch", from.height},     {"src_format", from.format}, {"dstw", to.width},
      {"dsth", to.height},  {"dst_format", to.format}, {"sws_flags", flags},        {"threads", threads}};
  for (const auto& [name, value] : options) check(av_opt_set_int(context.get(), name, value, 0), kFailure);
  check(sws_init_context(context.get(), nullptr, nullptr), kFailure);
  follow_colour_tags(*context, from);
  return context;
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
    constexpr int kWorthThreads = 640 * 480;
    const bool is_resized = width != frame.width || height != frame.height;
    const int threads = is_resized && frame.width * frame.height > kWorthThreads ? threads_ : 1;
    auto rgb = new_frame(width, height, AV_PIX_FMT_RGB24);
    context_ = new_context(frame, *rgb, flags, threads);
    rgb_ = std::move(rgb);
    prepared_for_ = job;
  }
  check(sws_scale_frame(context_.get(), rgb_.get(), &frame), kFailure);
  return {rgb_->data[0], width, height, rgb_->linesize[0]};
}

}  // namespace signet::io::ffmpeg
