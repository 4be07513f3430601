// Decodes the frames that were picked from a file, and as few others as it can.

#include <algorithm>
#include <utility>

#include "io/video/decoder.hpp"
#include "io/video/demuxer.hpp"
#include "io/video/frame_source.hpp"
#include "io/video/timeline.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;
using namespace ffmpeg;

// One pass through a file's frames, in the order in which they appear.
class Pass {
 public:
  Pass(const fs::path& path, const Timeline& timeline, std::vector<PacketUse> uses, int threads)
      : timeline_(timeline), uses_(std::move(uses)), demuxer_(path), decoder_(demuxer_.stream(), threads) {
    if (timeline.seek_to) demuxer_.seek(*timeline.seek_to);
    const AVCodecDescriptor* codec = avcodec_descriptor_get(stream().codecpar->codec_id);
    frames_stand_alone_ = codec != nullptr && (codec->props & AV_CODEC_PROP_INTRA_ONLY) != 0;
  }

  const AVStream& stream() const { return demuxer_.stream(); }

  // The frame that is on the screen at `time`, which must not fall from call to call. Its `pts` is its own time.
  const AVFrame& frame_at(std::int64_t time) {
    while (!shown_ || shown_->pts < time) {
      if (!coming_) coming_ = decode();
      if (!coming_ || (shown_ && coming_->pts > time)) break;
      shown_ = std::move(coming_);
    }
    if (!shown_) throw std::runtime_error("is damaged: no frame can be decoded");
    return *shown_;
  }

 private:
  // Null after the last frame.
  Handle<AVFrame> decode() {
    auto frame = own(av_frame_alloc());
    while (is_fed_ || next_packet_ < timeline_.packets) {
      const Decoder::Outcome outcome = decoder_.receive(*frame);
      if (outcome == Decoder::Outcome::kFrame) {
        frame->pts = time_of(*frame);
        return frame;
      }
      if (outcome == Decoder::Outcome::kEnded) is_fed_ = false;
      feed();
    }
    return nullptr;
  }

  // Sends the next packet that is of use. Where some are passed over, the decoder first ends what it has begun.
  void feed() {
    while (next_packet_ < timeline_.packets) {
      const PacketUse use = uses_[next_packet_];
      if (use == PacketUse::kNone && is_fed_ && !frames_stand_alone_) break;
      if (!demuxer_.read(*packet_)) throw std::runtime_error("changed while it was being read");
      ++next_packet_;
      if (use == PacketUse::kNone) continue;
      if (!timeline_.has_shown_times) packet_->pts = AV_NOPTS_VALUE;
      is_fed_ = true;
      return decoder_.send(*packet_, use == PacketUse::kWanted);
    }
    if (is_fed_) decoder_.drain();
  }

  // Without times of its own, a frame has that of the packet that pushed it out of the decoder, which is late by a
  // fixed delay. The last few have none, and follow the timeline.
  std::int64_t time_of(const AVFrame& frame) {
    const std::int64_t stamp = frame.best_effort_timestamp;
    const std::vector<Timeline::Frame>& frames = timeline_.frames;
    if (stamp != AV_NOPTS_VALUE && timeline_.has_shown_times) return last_time_ = stamp;
    auto following = std::ranges::upper_bound(frames, last_time_, {}, &Timeline::Frame::time);
    if (stamp != AV_NOPTS_VALUE) {
      const auto pusher = std::ranges::lower_bound(frames, stamp, {}, &Timeline::Frame::time);
      if (!delay_) delay_ = pusher - following;
      following += std::max<std::ptrdiff_t>(0, pusher - following - *delay_);
    }
    return last_time_ = following == frames.end() ? INT64_MAX : following->time;
  }

  const Timeline& timeline_;
  std::vector<PacketUse> uses_;
  Demuxer demuxer_;
  Decoder decoder_;
  bool frames_stand_alone_;
  Handle<AVPacket> packet_ = own(av_packet_alloc());
  int next_packet_ = 0;
  bool is_fed_ = false;
  Handle<AVFrame> shown_, coming_;
  std::int64_t last_time_ = INT64_MIN;
  std::optional<std::ptrdiff_t> delay_;  // in frames
};

class VideoFile final : public FrameSource {
 public:
  VideoFile(const fs::path& path, const Sampling& window, int threads)
      : path_(path), threads_(threads), timeline_(read_timeline(path, window)) {}

  std::vector<double> times() const override {
    std::vector<double> times;
    times.reserve(timeline_.frames.size());
    for (const Timeline::Frame& frame : timeline_.frames) times.push_back(seconds(frame.time));
    return times;
  }

  FrameSize start(std::span<const int> picks) override {
    begin_pass(timeline_.has_shown_times ? timeline_.uses(picks) : std::vector<PacketUse>());
    presenter_.emplace(pass_->stream(), threads_);
    const AVFrame& first = frame(picks.front());
    is_hdr_ = first.color_trc == AVCOL_TRC_SMPTE2084 || first.color_trc == AVCOL_TRC_ARIB_STD_B67;
    return presenter_->shown_size(first);
  }

  double read(int pick, FrameSize size, std::span<std::uint8_t> rgb) override {
    const AVFrame& picked = frame(pick);
    presenter_->to_rgb(picked, size, rgb);
    return seconds(picked.pts);
  }

  bool is_hdr() const override { return is_hdr_; }

 private:
  double seconds(std::int64_t time) const { return (static_cast<double>(time) - timeline_.origin) / 1e6; }

  // With no `uses`, it decodes every packet from the first key frame on.
  void begin_pass(std::vector<PacketUse> uses) {
    is_skipping_ = !uses.empty();
    if (uses.empty()) {
      uses.resize(timeline_.frames.front().key_packet, PacketUse::kNone);
      uses.resize(timeline_.packets, PacketUse::kWanted);
    }
    pass_.emplace(path_, timeline_, std::move(uses), threads_);
  }

  // Skipping relies on each packet being one whole frame, and on each key frame being a clean start. At the first
  // sign that this file is otherwise, it is decoded in full. It is damaged only if that fails on one thread.
  const AVFrame& frame(int pick) {
    const std::int64_t time = timeline_.frames[pick].time;
    for (;; begin_pass({})) {
      try {
        const AVFrame& found = pass_->frame_at(time);
        if (!is_skipping_ || (found.pts == time && !is_interlaced(found))) return found;
      } catch (const std::runtime_error&) {
        if (!is_skipping_ && threads_ == 1) throw;
        threads_ = 1;
      }
    }
  }

  fs::path path_;
  int threads_;
  Timeline timeline_;
  std::optional<Pass> pass_;
  std::optional<Presenter> presenter_;
  bool is_skipping_ = false;
  bool is_hdr_ = false;
};

}  // namespace

std::unique_ptr<FrameSource> open_video_file(const fs::path& path, const Sampling& window, int threads) {
  return std::make_unique<VideoFile>(path, window, threads);
}

}  // namespace signet::io
