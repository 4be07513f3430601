#include "engine/clips.hpp"

#include <fmt/core.h>

#include <climits>

#include "engine/operation.hpp"

namespace signet {
namespace {

using kernels::Random;
using kernels::Warp;

struct QuantiseFlow final : Operation {
  explicit QuantiseFlow(float longest) : bound(longest) {}

  std::string name() const override { return "quantise_flow"; }

  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override {
    const Index count = count_of(out[0].shape);
    return {kernels::QuantiseFlow{count, count - count_of(in[0].shape), bound, in[0].as<float>(),
                                  out[0].as<std::uint8_t>()}};
  }

  float bound;
};

// Clips, picks and key go to the batch, the warp of each clip and, for RGB, the pick and warp of each frame.
struct SampleClips final : Operation {
  explicit SampleClips(const PhotoSampling& sampling)
      : colours(sampling.colours),
        limits(sampling.augmentation),
        stream(sampling.random.number),
        skipped(sampling.random.skipped) {}

  std::string name() const override { return "sample_clips"; }
  bool can_round() const override { return true; }

  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override {
    const int batch = out[0].shape[0], stored = in[0].shape[0];
    const int frames = in[0].shape[1], height = in[0].shape[2], width = in[0].shape[3];
    const auto* clips = in[0].as<std::uint8_t>();
    const auto* picks = in[1].as<std::int32_t>();
    const auto* key = in[2].as<Random>();
    Warp* warps = key != nullptr ? out[1].as<Warp>() : nullptr;

    std::vector<kernels::Call> steps;
    if (key != nullptr) steps.emplace_back(kernels::DrawWarps{batch, limits, key, stream, warps, skipped});
    if (in[0].shape.back() == 2) {
      steps.emplace_back(kernels::SampleFlow{batch, frames, height, width, stored, clips, picks, warps, out[0].view});
      return steps;
    }
    auto* frame_picks = out[2].as<std::int32_t>();
    Warp* frame_warps = key != nullptr ? out[3].as<Warp>() : nullptr;
    steps.emplace_back(kernels::SpreadOverFrames{batch, frames, stored, picks, warps, frame_picks, frame_warps});
    steps.emplace_back(kernels::SamplePhotos{batch * frames, height, width, stored * frames, clips, frame_picks,
                                             frame_warps, key, stream, limits.noise, colours, out[0].view,
                                             skipped * frames});
    return steps;
  }

  Colours colours;
  Augmentation limits;
  int stream, skipped;
};

struct PickRows final : Operation {
  std::string name() const override { return "pick_rows"; }

  std::vector<kernels::Call> calls(std::span<const Array> in, std::span<const Array> out) const override {
    const int stored = in[0].shape[0];
    return {kernels::PickRows{out[0].shape[0], stored, count_of(in[0].shape) / stored, in[0].as<float>(),
                              in[1].as<std::int32_t>(), out[0].as<float>()}};
  }
};

// The shape of a batch of `samples`.
Shape picked_shape(const Tensor& samples, const Tensor& picks) {
  Shape shape = samples.shape();
  if (!picks) return shape;
  if (picks.type().element != DType::kInt32 || picks.rank() != 1) throw ShapeError("picks must be int32 [batch]");
  shape[0] = picks.size(0);
  return shape;
}

Tensor sample(const Tensor& clips, int stored_channels, const PhotoSampling& sampling, int channels) {
  if (clips.type().element != DType::kUint8 || clips.rank() != 5 || clips.size(4) != stored_channels ||
      clips.count() / clips.size(0) > INT_MAX || Index{clips.size(0)} * clips.size(1) > INT_MAX) {
    throw ShapeError(fmt::format("clips must be uint8 [clips, frames, height, width, {}], under 2 GiB each, not {} {}",
                                 stored_channels, to_string(clips.type().element), to_string(clips.shape())));
  }
  constexpr int kWarpFloats = sizeof(Warp) / sizeof(float);
  Shape batch = picked_shape(clips, sampling.picks);
  batch.back() = channels;
  std::vector<TensorType> results{{batch}, {{batch[0], kWarpFloats}}};
  if (stored_channels == 3) {
    results.push_back({{batch[0], batch[1]}, DType::kInt32});
    results.push_back({{batch[0], batch[1], kWarpFloats}});
  }
  return add_node(std::make_shared<SampleClips>(sampling), {clips, sampling.picks, sampling.random.key}, results)[0];
}

}  // namespace

Tensor quantise_flow(const Tensor& flow, float bound, int still) {
  if (flow.type().element != DType::kFloat32 || flow.rank() != 4 || flow.size(3) != 2 || !(bound > 0) || still < 0) {
    throw ShapeError("quantise_flow: the flow must be float [fields, height, width, 2], and its bound positive");
  }
  return add_node(std::make_shared<QuantiseFlow>(bound), {flow},
                  {1, still + flow.size(0), flow.size(1), flow.size(2), 2}, DType::kUint8);
}

Tensor sample_clips(const Tensor& clips, const PhotoSampling& sampling) {
  return sample(clips, 3, sampling, sampling.colours.count());
}

Tensor sample_flow(const Tensor& clips, const PhotoSampling& sampling, int channels) {
  if (channels != 2 && channels != 3) throw ShapeError("sample_flow: flow has 2 channels, or a third of zeros");
  return sample(clips, 2, sampling, channels);
}

Tensor pick_rows(const Tensor& rows, const Tensor& picks) {
  if (rows.type().element != DType::kFloat32 || rows.rank() < 1) throw ShapeError("pick_rows: rows must be floats");
  return picks ? add_node(std::make_shared<PickRows>(), {rows, picks}, picked_shape(rows, picks)) : rows;
}

}  // namespace signet
