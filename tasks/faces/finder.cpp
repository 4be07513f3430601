#include "tasks/faces/finder.hpp"

#include <algorithm>
#include <memory>

#include "io/load_each.hpp"
#include "io/medium.hpp"
#include "models/face_detector.hpp"
#include "tasks/samples/clip_frames.hpp"

namespace signet::tasks {
namespace {

// A stretch is one batch of the detector. Its length depends only on its own clip, and so then do its boxes.
constexpr std::size_t kMostFrames = 8, kMostBytes = 64 << 20;

// One sample on its way through the detector.
class Trail {
 public:
  Trail(std::size_t position, const FaceTracker& tracker) : stretch_{position}, tracker_(tracker) {}

  const FaceStretch& stretch() const { return stretch_; }
  bool has_begun() const { return video_ || stretch_.is_last; }

  void begin(const io::Sample& sample, int frames, int threads) {
    if (io::is_still(sample.path)) {
      stretch_.frames.push_back({io::read_photo(sample.path)});
      stretch_.is_last = true;
      return;
    }
    const io::Sampling sampling{.frames = frames, .start = sample.span.start, .end = sample.span.end};
    stretch_.video = &video_.emplace(sample.path, sampling, io::Sizing{}, threads);
    check_span(sample, video_->count() / video_->rate());
    advance();
  }

  void advance() {
    const io::FrameSize size = video_->size();
    const std::size_t bytes = 3 * size.pixels(), most = std::clamp<std::size_t>(kMostBytes / bytes, 1, kMostFrames);
    stretch_.frames.clear();
    while (!stretch_.is_last && stretch_.frames.size() < most) {
      io::Photo photo{size.width, size.height, std::vector<std::uint8_t>(bytes)};
      const std::optional<double> time = video_->read(photo.rgb);
      stretch_.is_last = !time || ++frames_read_ == video_->count();
      if (time && time != time_) stretch_.frames.push_back({std::move(photo), *time});  // a short clip repeats frames
      time_ = time;
    }
  }

  void resize_for(const io::Framing& framing) {
    const std::size_t bytes = 3 * framing.size.pixels();
    framed_.resize(stretch_.frames.size() * bytes);
    sizes_.clear();
    for (const FaceFrame& frame : stretch_.frames) {
      framing.fill(frame.photo, std::span(framed_).subspan(sizes_.size() * bytes, bytes));
      sizes_.push_back({frame.photo.width, frame.photo.height});
    }
  }

  std::vector<FoundBoxes> detect_with(Detector& detector) const { return detector.detect_framed(framed_, sizes_); }

  void follow(std::size_t number, FoundBoxes faces) {
    FaceFrame& frame = stretch_.frames[number];
    frame.found = std::move(faces);
    frame.face = tracker_.follow(frame.found, frame.time);
  }

 private:
  FaceStretch stretch_;
  FaceTracker tracker_;
  std::optional<io::VideoReader> video_;
  int frames_read_ = 0;
  std::optional<double> time_;
  std::vector<std::uint8_t> framed_;
  std::vector<io::FrameSize> sizes_;
};

}  // namespace

FaceFinder::FaceFinder(const FaceRecipe& recipe, const Device& device)
    : recipe_(recipe),
      model_(recipe.detector->on(device)),
      detector_(model_, {.threshold = static_cast<float>(recipe.threshold)}) {}

FoundBoxes FaceFinder::only_faces(FoundBoxes boxes) const {
  std::erase_if(boxes, [&](const FoundBox& box) { return box.label != recipe_.detector->face_label; });
  return boxes;
}

// In each round the cores decode a stretch of several samples, the device searches them, and the cores hand them on.
std::vector<io::Problem> FaceFinder::follow(std::span<const io::Sample> samples, int frames,
                                            const std::function<void(const FaceStretch&)>& take) {
  const std::size_t at_once = std::min<std::size_t>(io::codec_threads(), samples.size());
  std::vector<std::unique_ptr<Trail>> trails;
  std::vector<io::Problem> problems;
  const auto on_all_cores = [&](const auto& work) {
    for (const auto& [i, message] : io::load_each(trails.size(), {}, [&](std::size_t j, auto) { work(*trails[j]); })) {
      problems.push_back({trails[i]->stretch().sample, message});
      trails[i].reset();
    }
    std::erase(trails, nullptr);
  };
  for (std::size_t next = 0; next < samples.size() || !trails.empty();) {
    while (next < samples.size() && trails.size() < at_once) {
      trails.push_back(std::make_unique<Trail>(next++, new_tracker()));
    }
    on_all_cores([&](Trail& trail) {
      const int threads = io::codec_threads() / static_cast<int>(at_once);
      trail.has_begun() ? trail.advance() : trail.begin(samples[trail.stretch().sample], frames, threads);
      trail.resize_for(framing_of(model_.input()));
    });
    for (const std::unique_ptr<Trail>& trail : trails) {
      for (std::size_t i = 0; FoundBoxes& boxes : trail->detect_with(detector_)) {
        trail->follow(i++, only_faces(std::move(boxes)));
      }
    }
    on_all_cores([&](const Trail& trail) { take(trail.stretch()); });
    std::erase_if(trails, [](const std::unique_ptr<Trail>& trail) { return trail->stretch().is_last; });
  }
  std::ranges::sort(problems, {}, &io::Problem::index);
  return problems;
}

}  // namespace signet::tasks
