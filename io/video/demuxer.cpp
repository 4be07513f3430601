#include "io/video/demuxer.hpp"

extern "C" {
#include <libavutil/avstring.h>
}
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "io/video.hpp"

namespace signet::io::ffmpeg {
namespace {

// Those that hold their video themselves.
constexpr const char* kContainers =
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,nut,dv,rm,wtv,gif,apng,ivf,yuv4mpegpipe,h264,hevc,obu,m4v,mpegvideo,"
    "mjpeg,mpjpeg";
constexpr const char* kPlaylists = "hls,dash,concat,imf,sdp";
constexpr const char* kCutOff = "is cut off: the file ends before the video does";
constexpr const char* kDamaged = "is damaged or cut off";

bool is_among(const AVInputFormat& container, const char* names) {
  return av_match_list(container.name, names, ',') > 0;
}

// The content decides, never the name.
const AVInputFormat& container_of(AVIOContext& bytes) {
  const AVInputFormat* container = nullptr;
  if (av_probe_input_buffer2(&bytes, &container, "", nullptr, 0, 0) < 0) {
    throw std::runtime_error("is not a video, or its start is damaged");
  }
  if (is_among(*container, kContainers)) return *container;
  if (is_among(*container, kPlaylists)) throw std::runtime_error("is a playlist that names other files, not a video");
  if (std::string_view(container->name).ends_with("_pipe")) throw std::runtime_error("is a photo, not a video");
  throw std::runtime_error(fmt::format("is not a video of a kind that can be read: it looks like {}", container->name));
}

// Matroska's numbers have as many more bytes as leading zero bits. All ones mean "unknown", which gives 0 here.
std::uint64_t read_matroska_size(AVIOContext& bytes) {
  const auto first = static_cast<std::uint8_t>(avio_r8(&bytes));
  const int more = std::min(std::countl_zero(first), 7);
  std::uint64_t size = first & (0x7F >> more);
  for (int i = 0; i < more; ++i) size = size << 8 | avio_r8(&bytes);
  return size + 1 == std::uint64_t{1} << (7 * (more + 1)) ? 0 : size;
}

// AVI and Matroska begin by stating their length, unless they were written as a stream. FFmpeg reads what there is of
// one that was cut off, and reports no error.
std::uint64_t stated_length(AVIOContext& bytes, const AVInputFormat& container) {
  constexpr std::uint32_t kSegment = 0x18538067;
  std::uint64_t length = 0;
  avio_rb32(&bytes);
  if (is_among(container, "avi")) {
    if (const std::uint32_t size = avio_rl32(&bytes); size != UINT32_MAX) length = size;
  } else if (is_among(container, "matroska")) {
    avio_skip(&bytes, static_cast<std::int64_t>(read_matroska_size(bytes)));
    if (avio_rb32(&bytes) == kSegment) length = read_matroska_size(bytes);
    length += avio_tell(&bytes);
  }
  check(static_cast<int>(avio_seek(&bytes, 0, SEEK_SET)), kDamaged);
  return length;
}

bool index_points_past(AVStream& stream, std::int64_t file_bytes) {
  const AVIndexEntry* last = avformat_index_get_entry(&stream, avformat_index_get_entries_count(&stream) - 1);
  return last != nullptr && last->pos + last->size > file_bytes;
}

int refuse_to_open(AVFormatContext* /*file*/, AVIOContext** /*bytes*/, const char* /*name*/, int /*flags*/,
                   AVDictionary** /*options*/) {
  return AVERROR(EPERM);
}

// This decodes a few frames, so the limit on their size applies here too.
void examine_streams(AVFormatContext& container) {
  std::vector<AVDictionary*> options(container.nb_streams);
  int status = 0;
  for (AVDictionary*& of_stream : options) {
    status = std::min(status, av_dict_set_int(&of_stream, "max_pixels", kMaxFramePixels, 0));
  }
  if (status >= 0) status = avformat_find_stream_info(&container, options.data());
  for (AVDictionary*& of_stream : options) av_dict_free(&of_stream);
  check(status, kDamaged);
}

// The first that is meant to be played: cover pictures and thumbnails are video streams too.
AVStream& video_stream(const AVFormatContext& container) {
  AVStream* chosen = nullptr;
  bool has_sound = false;
  const auto is_default = [](const AVStream* stream) { return (stream->disposition & AV_DISPOSITION_DEFAULT) != 0; };
  for (AVStream* stream : std::span(container.streams, container.nb_streams)) {
    stream->discard = AVDISCARD_ALL;
    has_sound |= stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO;
    if (stream->codecpar->codec_type != AVMEDIA_TYPE_VIDEO) continue;
    if ((stream->disposition & AV_DISPOSITION_ATTACHED_PIC) != 0) continue;
    if (chosen == nullptr || (is_default(stream) && !is_default(chosen))) chosen = stream;
  }
  if (chosen == nullptr) throw std::runtime_error(has_sound ? "has sound but no video" : "holds no video");
  chosen->discard = AVDISCARD_DEFAULT;
  return *chosen;
}

}  // namespace

Demuxer::Demuxer(const std::filesystem::path& path) : file_(path), bytes_(bytes_of(file_.descriptor(), false)) {
  if (file_.size() == 0) throw std::runtime_error("is empty");
  silence();
  const AVInputFormat& container = container_of(*bytes_);
  if (stated_length(*bytes_, container) > file_.size()) throw std::runtime_error(kCutOff);
  open(container);
  if (!is_among(container, "mov")) examine_streams(*container_);  // MP4's header tells all
  stream_ = &video_stream(*container_);
  if (index_points_past(*stream_, static_cast<std::int64_t>(file_.size()))) throw std::runtime_error(kCutOff);
}

void Demuxer::open(const AVInputFormat& container) {
  AVFormatContext* opened = own(avformat_alloc_context()).release();  // a failure to open frees it
  opened->pb = bytes_.get();
  opened->io_open = refuse_to_open;
  check(avformat_open_input(&opened, "", &container, nullptr), kDamaged);
  container_.reset(opened);
}

bool Demuxer::can_seek() const { return is_among(*container_->iformat, "mov,matroska"); }

void Demuxer::seek(std::int64_t time) {
  const std::int64_t ticks = av_rescale_q(time, kMicroseconds, stream_->time_base);
  check(av_seek_frame(container_.get(), stream_->index, ticks, AVSEEK_FLAG_BACKWARD), kDamaged);
}

bool Demuxer::read(AVPacket& packet) {
  do {
    av_packet_unref(&packet);
    const int status = av_read_frame(container_.get(), &packet);
    if (status == AVERROR_EOF) {
      check(bytes_->error, "cannot be read");
      return false;
    }
    check(status, kDamaged);
  } while (packet.stream_index != stream_->index || packet.size == 0);

  // Transport streams also set this flag where two recordings were joined.
  if ((packet.flags & AV_PKT_FLAG_CORRUPT) != 0 && !is_among(*container_->iformat, "mpegts")) {
    throw std::runtime_error(kDamaged);
  }
  av_packet_rescale_ts(&packet, stream_->time_base, kMicroseconds);
  mend_times(packet);
  return true;
}

// Bare streams have no clock, and that of a broadcast or camcorder stream may start anew with each recording.
void Demuxer::mend_times(AVPacket& packet) {
  constexpr std::int64_t kUsualStep = 40'000, kLongestPause = 10'000'000, kLatest = std::int64_t{1} << 56;
  const bool is_first = last_time_ == AV_NOPTS_VALUE;
  const std::int64_t expected = is_first ? 0 : last_time_ + (packet.duration > 0 ? packet.duration : kUsualStep);
  if (packet.pts == AV_NOPTS_VALUE && packet.dts == AV_NOPTS_VALUE) packet.dts = expected - offset_;
  for (const std::int64_t time : {packet.pts, packet.dts, packet.duration, offset_}) {
    if (time != AV_NOPTS_VALUE && std::abs(time) > kLatest) throw std::runtime_error("has damaged timestamps");
  }

  if (!is_first && packet.dts != AV_NOPTS_VALUE && (container_->iformat->flags & AVFMT_TS_DISCONT) != 0) {
    const std::int64_t step = packet.dts + offset_ - last_time_;
    if (step < 0 || step > kLongestPause) offset_ = expected - packet.dts;
  }
  if (packet.pts != AV_NOPTS_VALUE) packet.pts += offset_;
  if (packet.dts != AV_NOPTS_VALUE) last_time_ = packet.dts += offset_;
}

}  // namespace signet::io::ffmpeg
