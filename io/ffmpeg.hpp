// Owning handles for FFmpeg's objects, and checks of its results. For use inside io/ only.
#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libswscale/swscale.h>
}

#include <memory>
#include <mutex>
#include <new>
#include <stdexcept>
#include <string>

#include "io/file.hpp"

namespace signet::io::ffmpeg {

struct Release {
  void operator()(AVCodecContext* decoder) const { avcodec_free_context(&decoder); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(AVFormatContext* file) const {
    if (file->iformat != nullptr) return avformat_close_input(&file);
    avformat_free_context(file);
  }
  void operator()(AVIOContext* bytes) const {
    av_free(bytes->buffer);
    avio_context_free(&bytes);
  }
  void operator()(SwsContext* scaler) const { sws_freeContext(scaler); }
};

template <class T>
using Handle = std::unique_ptr<T, Release>;

// Takes what one of FFmpeg's allocating functions returned.
template <class T>
Handle<T> own(T* object) {
  if (object == nullptr) throw std::bad_alloc();
  return Handle<T>(object);
}

// The message is "failure: FFmpeg's reason". Whoever knows the file's name adds it.
inline int check(int status, const char* failure) {
  if (status >= 0) return status;
  char reason[AV_ERROR_MAX_STRING_SIZE] = {};
  throw std::runtime_error(std::string(failure) + ": " + av_make_error_string(reason, sizeof reason, status));
}

// Lets FFmpeg read or write a file that is open already, so that it never sees a name to take for a URL or a pattern.
Handle<AVIOContext> bytes_of(const Descriptor& file, bool writing);

// FFmpeg writes to standard error unless told not to. Call this before anything else.
inline void silence() {
  static std::once_flag once;
  std::call_once(once, av_log_set_level, AV_LOG_QUIET);
}

}  // namespace signet::io::ffmpeg
