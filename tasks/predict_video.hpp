// From a raw video to labels: one for a short video, and one for each window of a long one.
#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "io/data_set.hpp"
#include "tasks/clip_classifier.hpp"
#include "tasks/observer.hpp"

namespace signet::tasks {

// In seconds.
struct Windowing {
  // By default a video is one clip, unless it is much longer than those that the model learned from. Then the windows
  // are as long as those.
  std::optional<double> length;
  std::optional<double> stride;  // by default half of the length
};

// Windows of one length that cover `duration`, of which the last ends with it. `usual` is ClipRecipe::seconds.
// Throws std::invalid_argument for a length or stride that makes no sense.
std::vector<io::Span> windows_of(double duration, double usual, const Windowing& windowing);
// Those of a video file. Throws io::FileError.
std::vector<io::Span> windows_in(const std::filesystem::path& video, double usual, const Windowing& windowing,
                                 Observer& observer);

class VideoPredictor {
 public:
  // The models, which must outlast it, are streams that answer together, in the classes of the first. Their features
  // are joined end to end.
  VideoPredictor(std::span<Model> models, const Windowing& windowing, Features features = Features::kLeaveOut);

  // Reports on each window as soon as it is read. Throws io::FileError.
  void predict(const std::filesystem::path& video, Observer& observer,
               const std::function<void(io::Span, const Prediction&)>& report);

 private:
  std::span<Model> models_;
  Windowing windowing_;
  Streams streams_;
  std::deque<ClipClassifier> classifiers_;
};

}  // namespace signet::tasks
