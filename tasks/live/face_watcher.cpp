#include "tasks/live/face_watcher.hpp"

#include <utility>

#include "tasks/faces/tracker.hpp"

namespace signet::tasks::live {
namespace {

class FaceWatcher final : public Watcher {
 public:
  explicit FaceWatcher(Model& model) : detector_(model) {}

  std::optional<Sight> see(const Frame& frame, Quality quality) override {
    if (quality == Quality::kRepeated || quality == Quality::kStale) return std::nullopt;
    const std::optional<TrackedFace> face = tracker_.follow(detector_.detect(*frame.photo), seconds(frame.time));
    const bool had_face = std::exchange(has_face_, face.has_value());
    Sight sight{.remark = "No face"};
    if (!face) {
      if (had_face) sight.events.push_back({"face_lost", frame.time});
      return sight;
    }
    sight.remark = face->is_bridged ? "Hidden" : "Following";
    sight.top = {{"face", face->score}};
    for (const int pixels : {face->left, face->top, face->side, face->side}) sight.box.push_back(pixels);
    if (face->is_bridged) return sight;
    sight.events.push_back(Event{"face", frame.time}.with("box", sight.box).with("score", double{face->score}));
    return sight;
  }

 private:
  Detector detector_;
  FaceTracker tracker_{0};
  bool has_face_ = false;
};

}  // namespace

std::unique_ptr<Watcher> watch_faces(Model& detector) { return std::make_unique<FaceWatcher>(detector); }

}  // namespace signet::tasks::live
