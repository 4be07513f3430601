// Comparing all pairs of 200,000 photos would take 20 billion comparisons. Instead each bit of a key tells on which
// side of a random plane a sample lies (Charikar, 2002). Lookalikes agree in most bits, so in at least one of several
// orders by such keys they stand close together.

#include "io/lookalikes.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace signet::io {
namespace {

constexpr int kSide = 16;
constexpr int kCells = kSide * kSide;
constexpr int kDeviation = 32;  // of a sketch's cells
constexpr int kMostDifference = 12;
constexpr int kKeyBits = 32;
constexpr int kNeighbours = 8;  // that are compared on each side, in each order

using Vector = std::array<std::int16_t, kCells>;

int dot(const Vector& a, const Vector& b) {
  int sum = 0;
  for (int i = 0; i < kCells; ++i) sum += a[i] * b[i];
  return sum;
}

// The sum of each sample's frames, less the mean of those: what they all share, such as a room, tells none apart.
std::vector<Vector> centred(std::span<const Sketch> sketches, int frames) {
  std::array<std::int64_t, kCells> total{};
  std::vector<Vector> vectors(sketches.size() / frames);
  for (std::size_t i = 0; i < sketches.size(); ++i) {
    for (int cell = 0; cell < kCells; ++cell) {
      vectors[i / frames][cell] += sketches[i][cell];
      total[cell] += sketches[i][cell];
    }
  }
  for (std::int64_t& cell : total) cell /= std::max<std::int64_t>(std::ssize(vectors), 1);
  for (Vector& vector : vectors) {
    for (int cell = 0; cell < kCells; ++cell) vector[cell] -= static_cast<std::int16_t>(total[cell]);
  }
  return vectors;
}

}  // namespace

Sketch sketch_of(const Photo& photo) {
  constexpr double kLeastContrast = 8;  // below which there is only noise to magnify
  std::array<std::uint8_t, 3 * kCells> rgb{};
  resize(photo, kSide, kSide, rgb);
  const auto grey = [&](int cell) { return (rgb[3 * cell] + rgb[3 * cell + 1] + rgb[3 * cell + 2]) / 3.0; };
  double mean = 0, variance = 0;
  for (int cell = 0; cell < kCells; ++cell) mean += grey(cell) / kCells;
  for (int cell = 0; cell < kCells; ++cell) variance += std::pow(grey(cell) - mean, 2) / kCells;
  const double gain = kDeviation / std::max(std::sqrt(variance), kLeastContrast);
  Sketch sketch{};
  for (int cell = 0; cell < kCells; ++cell) {
    sketch[cell] = static_cast<std::uint8_t>(std::clamp(std::round(128 + gain * (grey(cell) - mean)), 0.0, 255.0));
  }
  return sketch;
}

Lookalikes::Lookalikes(std::span<const Sketch> sketches, int frames)
    : sketches_(sketches), frames_(frames), keys_(sketches.size() / frames) {
  std::mt19937 random(1);
  std::vector<Vector> planes(kOrders * kKeyBits);
  for (Vector& plane : planes) {
    for (std::int16_t& weight : plane) weight = static_cast<std::int16_t>(2 * static_cast<int>(random() % 16) - 15);
  }
  const std::vector<Vector> vectors = centred(sketches, frames);
#pragma omp parallel for
  for (std::size_t sample = 0; sample < vectors.size(); ++sample) {
    for (int i = 0; i < kOrders * kKeyBits; ++i) {
      std::uint32_t& key = keys_[sample][i / kKeyBits];
      key = key << 1 | (dot(vectors[sample], planes[i]) > 0 ? 1 : 0);
    }
  }
}

int Lookalikes::difference(int a, int b) const {
  std::uint8_t most = 0;
  for (int frame = 0; frame < frames_ && most <= kMostDifference; ++frame) {
    const Sketch &one = sketches_[a * frames_ + frame], &other = sketches_[b * frames_ + frame];
    for (int cell = 0; cell < kCells; ++cell) {
      const std::uint8_t x = one[cell], y = other[cell];
      most = std::max<std::uint8_t>(most, std::max(x, y) - std::min(x, y));
    }
  }
  return most;
}

std::vector<Lookalikes::Place> Lookalikes::in_order(std::span<const int> samples, int order) const {
  std::vector<Place> places;
  places.reserve(samples.size());
  for (int i = 0; i < std::ssize(samples); ++i) places.push_back({keys_[samples[i]][order], samples[i], i});
  std::ranges::sort(places);
  return places;
}

std::vector<int> Lookalikes::find(std::span<const int> samples, std::span<const int> others) const {
  std::vector<int> found(samples.size(), -1), least(samples.size(), kMostDifference + 1);
  for (int order = 0; order < kOrders; ++order) {
    // In this order, each sample's neighbours are mostly those of the last, and so in the cache.
    const std::vector<Place> asking = in_order(samples, order), sorted = in_order(others, order);
#pragma omp parallel for
    for (const Place& place : asking) {
      const auto at = std::ranges::lower_bound(sorted, place) - sorted.begin();
      const auto end = std::min(at + kNeighbours + 1, std::ssize(sorted));
      const auto [key, sample, position] = place;
      for (auto i = std::max<std::ptrdiff_t>(at - kNeighbours, 0); i < end; ++i) {
        const int other = sorted[i].sample, apart = difference(sample, other);
        if (other == sample || apart >= least[position]) continue;
        least[position] = apart;
        found[position] = other;
      }
    }
  }
  return found;
}

}  // namespace signet::io
