#include "tasks/live/record.hpp"

#include <fmt/core.h>

#include <utility>

#include "io/file.hpp"
#include "io/folder_lock.hpp"
#include "io/jpeg.hpp"
#include "io/names.hpp"
#include "io/video_writer.hpp"
#include "tasks/live/camera_watch.hpp"
#include "tasks/live/page.hpp"

namespace signet::tasks::live {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::size_t kMaxClipBytes = std::size_t{4} << 30;

void check_name(const std::string& name, const char* what, const char* forbidden) {
  if (!name.empty() && io::trimmed(name) == name && !name.starts_with('.') &&
      name.find_first_of(forbidden) == std::string::npos) {
    return;
  }
  throw std::invalid_argument(fmt::format(
      "the {} '{}' names files, so it cannot be empty, start with a dot, have space around it or hold any of {}", what,
      name, forbidden));
}

// "A" goes to the folder "a" if there is one, as they are one class.
fs::path folder_for(const RecordJob& job) {
  check_name(job.label, "label", "/\\");
  if (!job.signer.empty()) check_name(job.signer, "signer", "/\\_");
  if (job.out.empty()) throw std::invalid_argument("the folder to record into has no name");
  std::error_code none_yet;
  for (const fs::path& entry : fs::directory_iterator(job.out, none_yet)) {
    if (fs::is_directory(entry) && io::name_key(entry.filename().native()) == io::name_key(job.label)) return entry;
  }
  return job.out / job.label;
}

class Recorder {
 public:
  Recorder(const RecordJob& job, Pace pace)
      : job_(job),
        countdown_(job.countdown.value_or(pace == Pace::kCamera ? 3s : 0s)),
        count_(job.count.value_or(job.clip ? 10 : 50)),
        recording_{folder_for(job)} {}

  const Recording& recording() const { return recording_; }
  int blank_clips() const { return blank_clips_; }
  bool is_done() const { return std::ssize(recording_.files) >= count_; }

  // Returns what to tell the person at the camera.
  std::string take(const Frame& frame, Quality quality) {
    if (!starts_at_) starts_at_ = frame.time + countdown_;
    if (frame.time < *starts_at_) {
      return fmt::format("{} in {}", job_.label,
                         std::chrono::ceil<std::chrono::seconds>(*starts_at_ - frame.time).count());
    }
    std::string status = job_.clip
                             ? fmt::format("Recording {}, {} of {}", job_.label, recording_.files.size() + 1, count_)
                             : fmt::format("Taking {} photos of {}", count_, job_.label);
    if (job_.clip) {
      add_to_clip(frame, quality);
    } else if (quality == Quality::kGood && frame.time >= next_photo_) {
      io::write_jpeg(new_file(".jpg"), size_of(frame), frame.photo->rgb);
      next_photo_ = frame.time + job_.every.value_or(200ms);
    }
    return status;
  }

  // No frame follows a video's last, which is taken to last as long as the others of its clip.
  void finish() {
    if (clip_.size() < 2 || is_done()) return;
    const Time span = clip_.back().time - clip_.front().time;
    save_if_whole(
        from_seconds(seconds(span) * static_cast<double>(clip_.size()) / static_cast<double>(clip_.size() - 1)));
  }

 private:
  static io::FrameSize size_of(const Frame& frame) { return {frame.photo->width, frame.photo->height}; }

  void add_to_clip(const Frame& frame, Quality quality) {
    if (clip_.size() >= 2 && save_if_whole(frame.time - clip_.front().time) && countdown_ > 0s) return;
    clip_.push_back(frame);
    if (quality == Quality::kGood) ++good_frames_;
    if (clip_.size() * frame.photo->rgb.size() > kMaxClipBytes) {
      throw std::runtime_error("a clip would take over 4 GiB of memory: record shorter clips, or smaller frames");
    }
  }

  // A clip is encoded once it is whole, since encoding as it comes could drop frames from the middle of a sign.
  bool save_if_whole(Time length) {
    constexpr Time kRounding{2};  // of the frames' times
    if (length < *job_.clip - kRounding) return false;
    const std::vector<Frame> frames = std::exchange(clip_, {});
    starts_at_.reset();
    if (std::exchange(good_frames_, 0) < 2) {
      ++blank_clips_;
      return true;
    }
    io::VideoWriter video(new_file(".mp4"), size_of(frames.front()),
                          static_cast<double>(frames.size()) / seconds(length));
    for (const Frame& frame : frames) video.write(frame.photo->rgb);
    video.commit();
    return true;
  }

  fs::path new_file(const char* extension) {
    // Two recordings at once would find the same name free, and one would replace the other's file.
    if (!lock_) lock_.emplace(recording_.folder);
    const std::string signer = job_.signer.empty() ? "" : fmt::format("signer-{}_", job_.signer);
    while (true) {
      const fs::path file = recording_.folder / fmt::format("{}{}_{:04}{}", signer, job_.label, ++number_, extension);
      if (!fs::exists(fs::symlink_status(file))) return recording_.files.emplace_back(file);
    }
  }

  const RecordJob& job_;
  Time countdown_;
  int count_;
  Recording recording_;
  std::optional<io::FolderLock> lock_;
  int number_ = 0;
  std::optional<Time> starts_at_;
  Time next_photo_{0};
  std::vector<Frame> clip_;
  int good_frames_ = 0;  // of those
  int blank_clips_ = 0;
};

}  // namespace

Recording record(const RecordJob& job, Observer& observer) {
  if (job.every && job.clip) throw std::invalid_argument("--every is for photos, so it cannot go with --clip");
  const Source source = find_source(job.source);
  Recorder recorder(job, source.pace);
  std::optional<Page> page;
  if (job.page_port) observer.note("The page is at " + page.emplace(*job.page_port, "Recording").url());

  Feed feed(source);
  CameraWatch camera(Timing().fault);
  View view{.state = "recording"};
  while (!recorder.is_done() && (job.stop == nullptr || !*job.stop)) {
    const std::optional<Delivery> delivery = feed.next();
    if (!delivery) break;
    if (!delivery->trouble.empty()) throw std::runtime_error(delivery->trouble);
    if (!delivery->frame) continue;

    view.before = std::exchange(view.frame, *delivery->frame).photo;
    const Quality quality = quality_of(*view.frame.photo, view.before.get());
    camera.observe(view.frame.time, quality);
    if (const std::string trouble = camera.trouble(view.frame.time); !trouble.empty() && source.pace == Pace::kCamera) {
      throw io::FileError(job.source.name, "the camera is " + trouble);
    }
    if (std::string remark = recorder.take(view.frame, quality); remark != view.remark) {
      observer.note(view.remark = std::move(remark));
    }
    if (page) page->show(view);
  }
  recorder.finish();
  if (const int blank = recorder.blank_clips(); blank > 0) {
    observer.note(fmt::format("Left out {} dark or frozen clip{}", blank, blank == 1 ? "" : "s"));
  }
  if (recorder.recording().files.empty()) {
    throw io::FileError(job.source.name, "gave nothing to record: it was too short, dark or frozen");
  }
  return recorder.recording();
}

}  // namespace signet::tasks::live
