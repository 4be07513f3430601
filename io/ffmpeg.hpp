// Owning handles for FFmpeg's objects, and checks of its results. For use inside io/ only.
#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libswscale/swscale.h>
}

#include <memory>
#include <mutex>
#include <new>
#include <stdexcept>
#include <string>

namespace signet::io::ffmpeg {

struct Release {
  void operator()(AVCodecContext* decoder) const { avcodec_free_context(&decoder); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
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

// FFmpeg writes to standard error unless told not to. Call this before anything else.
inline void silence() {
  static std::once_flag once;
  std::call_once(once, av_log_set_level, AV_LOG_QUIET);
}

}  // namespace signet::io::ffmpeg
