#include "tasks/live/letter_watcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/file.hpp"
#include "tasks/live/strangeness.hpp"
#include "tasks/samples/sample_reader.hpp"

namespace signet::tasks::live {
namespace {

// A sign is clear within the limits of its Mahalanobis distance and its emptiness, and gone only this far beyond one.
constexpr double kGoneAt = 1.08;
// One frame of a passing blur must not outweigh the next few.
constexpr double kMostStrangeness = 1.1;

// The strangeness of one label over its last frames. Frame by frame, noise would carry a gesture that is just beyond
// the limit across it often enough to add up to a hold.
class RecentStrangeness {
 public:
  double after(Time time, int label, double strangeness) {
    constexpr double kMemory = 0.4;  // seconds
    frames_ = label == label_ ? frames_ + 1 : 1;
    const double weight = std::max(1.0 / frames_, std::min(seconds(time - time_) / kMemory, 1.0));
    label_ = label;
    time_ = time;
    return mean_ += weight * (strangeness - mean_);
  }

 private:
  int label_ = kNoLabel;
  double frames_ = 0;
  Time time_{0};
  double mean_ = 0;
};

class LetterWatcher final : public Watcher {
 public:
  LetterWatcher(Model& model, const std::filesystem::path& file, double margin)
      : model_(model), margin_(margin), looker_(make_looker(model)), resized_(model.input().photo_bytes()) {
    const std::vector<int>& groups = looker_.trait_groups();
    rejection_ =
        weights::read_rejection(file, {static_cast<int>(model.classes().size()),
                                       std::reduce(groups.begin(), groups.end()), looker_.patches(), looker_.width()});
    if (!rejection_ && std::ranges::none_of(model.classes(), means_nothing)) {
      throw io::FileError(
          file, fmt::format("has no rejection score and no class named none, so it would give commands in an empty "
                            "room. A run stores the score as it ends: finish this one with --resume, or train with\n"
                            "  signet train {} DATA --weights {}",
                            model.architecture().name, file.native()));
    }
    if (rejection_) matcher_.emplace(rejection_->gestures, model.parameters().device());
    strangeness(looker_.look({resized_}).front());  // the first run allocates, and would make the first frame late
  }

  std::optional<Sight> see(const Frame& frame, Quality quality) override {
    if (quality == Quality::kDark) return Sight{.reading = Reading{.visibility = in_the_dark_}, .remark = "Dark"};
    if (quality != Quality::kGood) return std::nullopt;
    resize_for(model_.input(), *frame.photo, resized_);
    const Look look = std::move(looker_.look({resized_}).front());
    std::vector<float> probabilities = look.log_probabilities;
    for (float& value : probabilities) value = std::exp(value);
    Sight sight{.reading = Reading{}, .top = top_three(probabilities, model_.classes()), .remark = "No sign"};

    const int label = look.label();
    if (means_nothing(model_.classes()[label])) return sight;
    const double distance = distance_in_limits(look), now = strangeness(look);
    if (distance > kGoneAt || !std::isfinite(now)) return sight;
    const double lately = recent_.after(frame.time, label, std::min(now, kMostStrangeness));
    const double confidence = sight.top[0].confidence, runner_up = sight.top.size() > 1 ? sight.top[1].confidence : 0;
    const bool clear = distance <= 1 && lately <= 1 && confidence - runner_up >= margin_;
    if (clear) in_the_dark_ = visibility_in_the_dark(*frame.photo);
    sight.reading = {label, clear, confidence};
    sight.remark = clear ? "Sees " + model_.classes()[label] : "In doubt";
    return sight;
  }

 private:
  static Looker make_looker(Model& model) {
    const Tensor photo = Tensor::input(model.input().batch_shape(1), DType::kUint8);
    Layers layers(model.parameters(), Mode::kInference);
    return {model, {photo}, model.prepare(layers, photo, {})};
  }

  double strangeness(const Look& look) {
    return rejection_ ? strangeness_of(look, matcher_->distances(look.patches), rejection_->gestures) : 0;
  }

  double distance_in_limits(const Look& look) const {
    if (!rejection_) return 0;
    const weights::Gaussians& gaussians = rejection_->gaussians;
    double furthest = distance_from(look.label(), look.traits, gaussians) / gaussians.limit;
    for (int i = 0; const double share : emptiness_of(look.label(), look.traits, gaussians)) {
      furthest = std::max(furthest, share / gaussians.emptiness_limits[i++]);
    }
    return furthest;
  }

  const Model& model_;
  double margin_;
  Looker looker_;
  std::optional<weights::Rejection> rejection_;
  std::optional<PartMatcher> matcher_;
  RecentStrangeness recent_;
  double in_the_dark_ = 0;  // the visibility, by the ground of the last clear sign
  std::vector<std::uint8_t> resized_;
};

}  // namespace

std::unique_ptr<Watcher> watch_letters(Model& model, const std::filesystem::path& file, double margin) {
  return std::make_unique<LetterWatcher>(model, file, margin);
}

}  // namespace signet::tasks::live
