// Greedy non-maximum suppression needs no sort: keep the best box, drop those that it covers, and repeat.
// Any number of workers can share a picture. Each sifts a shortlist of its own, and they only agree on the best.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/boxes/geometry.hpp"

namespace signet::kernels {

struct Contender {
  float score = -INFINITY;
  int index = -1;  // among the picture's candidates, or -1 for none

  // The order is total, so the best of many does not depend on who compares which.
  SIGNET_HD Contender or_better(Contender other) const {
    return other.score > score || (other.score == score && other.index < index) ? other : *this;
  }
};

SIGNET_HD bool covers(const ScoredBox& kept, const ScoredBox& other, const Suppression& rule) {
  const float overlap = iou(kept, other);
  if (kept.label != other.label || !(overlap > rule.overlap)) return false;
  if (rule.distance_power == 0) return true;
  const auto squared = [](float a, float b) { return a * a + b * b; };
  const float diagonal = squared(across(kept).hull(across(other)).size(), down(kept).hull(down(other)).size());
  return overlap - powf(squared(kept.x - other.x, kept.y - other.y) / diagonal, rule.distance_power) > rule.overlap;
}

// The work of one of a picture's `workers`, who looks after every candidate that is `worker` modulo their number.
// `lists` is scratch memory with a place for each candidate, and best_of_all() gives every worker the best of theirs.
template <class BestOfAll>
SIGNET_HD void suppress_picture(const SuppressBoxes& call, std::int32_t* lists, Index picture, int worker, int workers,
                                const BestOfAll& best_of_all) {
  const ScoredBox* boxes = call.boxes + picture * call.candidates;
  ScoredBox* kept = call.kept + picture * call.rule.capacity;
  std::int32_t* list = lists + picture * call.candidates;

  int end = worker;
  Contender best;
  const auto shortlist = [&](int index, float score) {
    list[end] = index;
    end += workers;
    best = best.or_better({score, index});
  };
  for (int index = worker; index < call.candidates; index += workers) {
    if (boxes[index].score > call.rule.threshold) shortlist(index, boxes[index].score);
  }

  int count = 0;
  for (; count < call.rule.capacity; ++count) {
    const int winner = best_of_all(best, count).index;
    if (winner < 0) break;
    const ScoredBox box = boxes[winner];
    if (worker == 0) kept[count] = box;
    const int old_end = end;
    end = worker;
    best = {};
    for (int place = worker; place < old_end; place += workers) {
      const int index = list[place];
      if (index != winner && !covers(box, boxes[index], call.rule)) shortlist(index, boxes[index].score);
    }
  }
  for (int place = count + worker; place < call.rule.capacity; place += workers) kept[place] = {};
  if (worker == 0) call.counts[picture] = count;
}

}  // namespace signet::kernels
