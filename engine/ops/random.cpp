#include "engine/random.hpp"

#include <fmt/core.h>

#include <climits>

#include "engine/operation.hpp"

namespace signet {
namespace {

using kernels::Random;

struct NextKey final : Operation {
  std::string name() const override { return "next_key"; }
  bool can_overwrite(int /*output*/, int /*input*/) const override { return true; }

  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override {
    return {kernels::NextKey{in[0].as<Random>(), out[0].as<Random>()}};
  }
};

struct Dropout final : Operation {
  Dropout(float dropped, const RandomStream& random) : rate(dropped), stream(random.number), skipped(random.skipped) {}

  std::string name() const override { return "dropout"; }
  Demand demand(int /*input*/) const override { return Demand::kLikeResult; }
  bool can_round() const override { return true; }

  // The same key drops the same elements, so no mask is kept.
  Tensor gradient(const Backward& backward, int /*input*/) const override {
    return dropout(backward.dy, rate, {backward.inputs[1], stream, skipped});
  }

  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override {
    const Index count = count_of(in[0].shape);
    const Index skipped_elements = skipped > 0 ? count / in[0].shape.at(0) * skipped : 0;
    return {kernels::Dropout{count, rate, in[1].as<Random>(), stream, skipped_elements, in[0].view, out[0].view}};
  }

  float rate;
  int stream, skipped;
};

// Photos, picks and key go to the batch and, with a key, the warp that each photo was given.
struct SamplePhotos final : Operation {
  explicit SamplePhotos(const PhotoSampling& sampling)
      : colours(sampling.colours),
        limits(sampling.augmentation),
        stream(sampling.random.number),
        skipped(sampling.random.skipped) {}

  std::string name() const override { return "sample_photos"; }
  bool can_round() const override { return true; }

  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override {
    const Shape& batch = out[0].shape;
    const auto* key = in[2].as<Random>();
    auto* warps = key != nullptr ? out[1].as<kernels::Warp>() : nullptr;
    std::vector<kernels::Call> steps;
    if (key != nullptr) steps.emplace_back(kernels::DrawWarps{batch[0], limits, key, stream, warps, skipped});
    steps.emplace_back(kernels::SamplePhotos{batch[0], batch[1], batch[2], in[0].shape[0], in[0].as<std::uint8_t>(),
                                             in[1].as<std::int32_t>(), warps, key, stream, limits.noise, colours,
                                             out[0].view, skipped});
    return steps;
  }

  Colours colours;
  Augmentation limits;
  int stream, skipped;
};

void check_key(const Tensor& key) {
  if (key.type() != TensorType{{2}, DType::kInt32}) throw ShapeError("a random stream must come from a RandomKey");
}

}  // namespace

RandomKey::RandomKey(const Device& device, std::uint64_t seed) {
  const Random key = Random{seed}.stream(0);
  key_ = Variable(device, {2}, HostData(DType::kInt32, std::as_bytes(std::span(&key, 1))));
}

Update RandomKey::advance() const { return {key_, add_node(std::make_shared<NextKey>(), {key_}, {2}, DType::kInt32)}; }

Tensor dropout(const Tensor& x, float rate, const RandomStream& random) {
  if (!(rate >= 0 && rate < 1)) throw std::invalid_argument(fmt::format("dropout: the rate {} is not in [0, 1)", rate));
  check_key(random.key);
  return add_node(std::make_shared<Dropout>(rate, random), {x, random.key}, x.shape());
}

Tensor sample_photos(const Tensor& photos, const PhotoSampling& sampling) {
  if (photos.type().element != DType::kUint8 || photos.rank() != 4 || photos.size(3) != 3 ||
      photos.count() / photos.size(0) > INT_MAX) {
    throw ShapeError(
        fmt::format("sample_photos: photos must be uint8 [photos, height, width, 3], under 2 GiB each, not {} {}",
                    to_string(photos.type().element), to_string(photos.shape())));
  }
  const Tensor& picks = sampling.picks;
  if (picks && (picks.type().element != DType::kInt32 || picks.rank() != 1)) {
    throw ShapeError("sample_photos: the picks must be int32 [batch]");
  }
  const int batch = picks ? picks.size(0) : photos.size(0);
  std::vector<TensorType> results{{{batch, photos.size(1), photos.size(2), sampling.colours.count()}}};
  if (sampling.random.key) {
    check_key(sampling.random.key);
    results.push_back({{batch, sizeof(kernels::Warp) / sizeof(float)}});
  }
  return add_node(std::make_shared<SamplePhotos>(sampling), {photos, picks, sampling.random.key}, results).front();
}

}  // namespace signet
