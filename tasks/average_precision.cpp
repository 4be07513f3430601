#include "tasks/average_precision.hpp"

#include <algorithm>

#include "kernels/boxes/geometry.hpp"

namespace signet::tasks {
namespace {

template <class Box>
ScoredBox centred(const Box& box, float x_unit, float y_unit) {
  return {(box.left + box.width / 2) / x_unit, (box.top + box.height / 2) / y_unit, box.width / x_unit,
          box.height / y_unit};
}

}  // namespace

std::vector<int> DetectionScore::add(const FoundBoxes& found, const io::Scene& truth) {
  constexpr float kLeastOverlap = 0.5F;
  ++photos_;
  for (const io::TrueBox& box : truth.boxes) tallies_[box.label].objects += box.doubtful ? 0 : 1;
  std::vector<bool> taken(truth.boxes.size());
  std::vector<int> outcomes;
  for (const FoundBox& box : found) {
    const ScoredBox guess = centred(box, static_cast<float>(truth.size.width), static_cast<float>(truth.size.height));
    const auto overlap = [&](const io::TrueBox& other) {
      return other.label == box.label ? kernels::iou(guess, centred(other, 1, 1)) : 0;
    };
    const auto nearest = std::ranges::max_element(truth.boxes, {}, overlap);
    const bool matches = nearest != truth.boxes.end() && overlap(*nearest) >= kLeastOverlap;
    if (matches && nearest->doubtful) {
      outcomes.push_back(kOnDoubtfulBox);
      continue;
    }
    const auto number = static_cast<int>(nearest - truth.boxes.begin());
    outcomes.push_back(matches && !taken[number] ? number : kFalseBox);
    tallies_[box.label].guesses.push_back({box.score, outcomes.back() != kFalseBox});
    if (matches) taken[number] = true;
  }
  return outcomes;
}

// No threshold can part guesses of equal confidence, so they come in together, whatever the order of the photos.
ClassScore DetectionScore::score_of(Tally tally) {
  std::vector<Guess>& guesses = tally.guesses;
  std::ranges::sort(guesses, std::greater(), &Guess::confidence);
  ClassScore score{.objects = tally.objects};
  double right = 0, right_before = 0;
  for (std::size_t kept = 1; kept <= guesses.size(); ++kept) {
    const Guess& guess = guesses[kept - 1];
    right += guess.right ? 1 : 0;
    if (right == right_before || (kept < guesses.size() && guesses[kept].confidence == guess.confidence)) continue;
    score.curve.push_back({guess.confidence, right / tally.objects, right / static_cast<double>(kept)});
    right_before = right;
  }
  double best = 0;
  for (std::size_t i = score.curve.size(); i-- > 0;) {
    best = std::max(best, score.curve[i].precision);
    score.average_precision += best * (score.curve[i].recall - (i > 0 ? score.curve[i - 1].recall : 0));
  }
  return score;
}

std::map<int, ClassScore> DetectionScore::by_class() const {
  std::map<int, ClassScore> scores;
  for (const auto& [label, tally] : tallies_) {
    if (tally.objects > 0) scores[label] = score_of(tally);
  }
  return scores;
}

double DetectionScore::ap50() const {
  const std::map<int, ClassScore> scores = by_class();
  double mean = 0;
  for (const auto& [label, score] : scores) mean += score.average_precision / static_cast<double>(scores.size());
  return mean;
}

}  // namespace signet::tasks
