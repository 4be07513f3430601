#include "io/camera.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <libavdevice/version.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <thread>
#include <utility>

#include "io/file.hpp"
#include "io/video/decoder.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;
using namespace ffmpeg;

constexpr const char* kFailure = "cannot be used as a camera";

// libavdevice brings some eighty more libraries with it. Linking it would double the time that every verb takes to
// start, so it is loaded when a camera is first opened.
const AVInputFormat* video4linux() {
  static const AVInputFormat* const driver = [] {
    void* library = dlopen("libavdevice.so." AV_STRINGIFY(LIBAVDEVICE_VERSION_MAJOR), RTLD_NOW);
    void* register_all = library != nullptr ? dlsym(library, "avdevice_register_all") : nullptr;
    if (register_all == nullptr) throw std::runtime_error(fmt::format("{}: {}", kFailure, dlerror()));
    reinterpret_cast<void (*)()>(register_all)();
    return av_find_input_format("v4l2");
  }();
  if (driver == nullptr) throw std::runtime_error(fmt::format("{}: this FFmpeg lacks Video4Linux", kFailure));
  return driver;
}

Handle<AVFormatContext> open_device(const fs::path& device, FrameSize capture, int rate) {
  if (std::error_code ignored; !fs::is_character_file(device, ignored)) throw std::runtime_error("is not a camera");
  silence();
  const AVInputFormat* driver = video4linux();
  std::string settings;
  if (capture.pixels() > 0) settings += fmt::format("video_size={}x{}:", capture.width, capture.height);
  if (rate > 0) settings += fmt::format("framerate={}", rate);

  AVDictionary* options = nullptr;
  check(av_dict_parse_string(&options, settings.c_str(), "=", ":", 0), kFailure);
  AVFormatContext* opened = own(avformat_alloc_context()).release();  // a failure to open frees it
  opened->flags |= AVFMT_FLAG_NONBLOCK;  // or a camera that hangs would hang its reader for ever
  const int status = avformat_open_input(&opened, device.c_str(), driver, &options);
  av_dict_free(&options);
  check(status, kFailure);
  return own(opened);
}

std::string first_line(const fs::path& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  return line;
}

}  // namespace

std::vector<CameraName> list_cameras() {
  std::vector<CameraName> cameras;
  std::error_code no_driver;
  for (const fs::path& entry : fs::directory_iterator("/sys/class/video4linux", no_driver)) {
    if (entry.filename().native().starts_with("video") && first_line(entry / "index") == "0") {
      cameras.push_back({"/dev" / entry.filename(), first_line(entry / "name")});
    }
  }
  std::ranges::sort(cameras, {}, &CameraName::device);
  return cameras;
}

class Camera::Stream {
 public:
  // One thread decodes, as each further one would hold a frame back.
  explicit Stream(Handle<AVFormatContext> device)
      : device_(std::move(device)), decoder_(*device_->streams[0], 1), presenter_(*device_->streams[0], 1) {
    capture();
    origin_ = frame_->best_effort_timestamp;
  }

  FrameSize shown_size() const { return presenter_.shown_size(*frame_); }

  double read(FrameSize size, std::span<std::uint8_t> rgb) {
    if (std::exchange(is_read_, true)) capture();
    presenter_.to_rgb(*frame_, size, rgb);
    return static_cast<double>(frame_->best_effort_timestamp - origin_) * av_q2d(device_->streams[0]->time_base);
  }

 private:
  // USB cameras garble a frame now and then, above all the first.
  void capture() {
    constexpr int kMostBadFrames = 30;
    for (int bad_frames = 0;; ++bad_frames) {
      wait_for_packet();
      try {
        decoder_.send(*packet_);
        if (decoder_.receive(*frame_) == Decoder::Outcome::kFrame) return;
      } catch (const std::runtime_error&) {
        if (bad_frames >= kMostBadFrames) throw;
      }
    }
  }

  void wait_for_packet() {
    using namespace std::chrono;
    const auto deadline = steady_clock::now() + seconds(5);
    av_packet_unref(packet_.get());
    int status = av_read_frame(device_.get(), packet_.get());
    while (status == AVERROR(EAGAIN) && steady_clock::now() < deadline) {
      std::this_thread::sleep_for(milliseconds(1));
      status = av_read_frame(device_.get(), packet_.get());
    }
    check(status == AVERROR(EAGAIN) ? AVERROR(ETIMEDOUT) : status, "gives no more frames");
  }

  Handle<AVFormatContext> device_;
  Decoder decoder_;
  Presenter presenter_;
  Handle<AVPacket> packet_ = own(av_packet_alloc());
  Handle<AVFrame> frame_ = own(av_frame_alloc());
  bool is_read_ = false;
  std::int64_t origin_ = 0;
};

Camera::Camera(const fs::path& device, const Sizing& sizing, FrameSize capture, int rate) : device_(device) {
  validate({}, sizing);
  naming_the_file(device, [&] {
    stream_ = std::make_unique<Stream>(open_device(device, capture, rate));
    size_ = sizing.apply_to(stream_->shown_size());
  });
}

Camera::~Camera() = default;

double Camera::read(std::span<std::uint8_t> rgb) {
  if (rgb.size() != 3 * size_.pixels()) throw std::invalid_argument("Camera: `rgb` has the wrong size");
  return naming_the_file(device_, [&] { return stream_->read(size_, rgb); });
}

}  // namespace signet::io
