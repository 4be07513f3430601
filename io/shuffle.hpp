// Seeded shuffles that are the same everywhere. Those of std::shuffle differ between standard libraries.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace signet::io {

// The SplitMix64 generator. Each `stream` of one seed, such as an epoch's number, gives an unrelated sequence.
class Random {
 public:
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) : state_(seed ^ mix(stream)) {}

  std::uint64_t next() { return mix(state_ += 0x9E3779B97F4A7C15); }
  // The remainder's bias, bound / 2^64, is too small to matter.
  std::size_t below(std::size_t bound) { return next() % bound; }

 private:
  static std::uint64_t mix(std::uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }

  std::uint64_t state_;
};

// Fisher-Yates.
template <class T>
void shuffle(std::vector<T>& items, Random& random) {
  for (std::size_t count = items.size(); count > 1; --count) std::swap(items[count - 1], items[random.below(count)]);
}

}  // namespace signet::io
