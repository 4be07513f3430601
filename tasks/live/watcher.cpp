#include "tasks/live/watcher.hpp"

#include <algorithm>
#include <cmath>

namespace signet::tasks::live {

std::vector<Guess> top_three(std::span<const float> probabilities, std::span<const std::string> classes) {
  std::vector<Guess> guesses;
  guesses.reserve(classes.size());
  for (std::size_t label = 0; label < classes.size(); ++label) {
    guesses.push_back({classes[label], std::isnan(probabilities[label]) ? 0 : probabilities[label]});
  }
  std::ranges::stable_sort(guesses, std::greater(), &Guess::confidence);
  guesses.resize(std::min<std::size_t>(guesses.size(), 3));
  return guesses;
}

}  // namespace signet::tasks::live
