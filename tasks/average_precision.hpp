// How well found boxes match true ones, by the rules of PASCAL VOC 2010 and later.
#pragma once

#include <map>
#include <vector>

#include "io/box_set.hpp"
#include "tasks/detect.hpp"

namespace signet::tasks {

// Low enough that the curve runs to its end.
inline constexpr Suppression kForScoring{.threshold = 0.005F};

// What comes of keeping the boxes that have at least this confidence.
struct CurvePoint {
  float confidence;
  double recall, precision;
};

struct ClassScore {
  int objects = 0;
  std::vector<CurvePoint> curve;  // wherever the recall rises
  // The area under the curve, with each precision raised to the best at any higher recall.
  double average_precision = 0;
};

// A found box is right if its IoU with the true box that it overlaps most is at least 0.5, and no more confident one
// has taken that. One that matches a doubtful box does not count.
class DetectionScore {
 public:
  static constexpr int kFalseBox = -1, kOnDoubtfulBox = -2;

  // Returns for each found box the position of the true box that it took, or one of those two.
  std::vector<int> add(const FoundBoxes& found, const io::Scene& truth);

  int photos() const { return photos_; }
  // By label, for the classes that have true boxes.
  std::map<int, ClassScore> by_class() const;
  // The mean over those.
  double ap50() const;

 private:
  struct Guess {
    float confidence;
    bool right;
  };

  struct Tally {
    int objects = 0;
    std::vector<Guess> guesses;
  };

  static ClassScore score_of(Tally tally);

  int photos_ = 0;
  std::map<int, Tally> tallies_;
};

}  // namespace signet::tasks
