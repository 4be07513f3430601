// Operations that draw random numbers, and the key that they draw them from.
#pragma once

#include <cstdint>

#include "engine/variable.hpp"
#include "kernels/photos.hpp"

namespace signet {

using kernels::Augmentation;
using kernels::Channels;
using kernels::Colours;

// One operation's share of a key.
struct RandomStream {
  Tensor key;
  int number = 0;
  // Where ranks share a batch, how many samples come before this rank's. Each then draws what it would in the whole.
  int skipped = 0;
};

// The random state of a training step, on the device.
class RandomKey {
 public:
  RandomKey(const Device& device, std::uint64_t seed);

  // Streams with different numbers are independent.
  RandomStream stream(int number, int skipped = 0) const { return {key_, number, skipped}; }
  // A Program with this among its updates draws new numbers each time it runs.
  Update advance() const;
  const Variable& state() const { return key_; }

 private:
  Variable key_;
};

// Zeroes each element with probability `rate`, and scales the others to keep the mean.
Tensor dropout(const Tensor& x, float rate, const RandomStream& random);

struct PhotoSampling {
  Tensor picks;  // int32 [batch]: which of the photos to take. Without it, all are taken in order.
  Colours colours;
  Augmentation augmentation;
  RandomStream random;  // without a key, there is no augmentation
};

// From uint8 [photos, height, width, 3] in RGB to float [batch, height, width, channels].
Tensor sample_photos(const Tensor& photos, const PhotoSampling& sampling);

}  // namespace signet
