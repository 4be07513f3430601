#include "models/input_recipe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>

namespace signet {
namespace {

void require(const char* setting, double value, double least, double most) {
  if (value >= least && value <= most) return;
  throw ShapeError(fmt::format("{} of {} is outside {} to {}", setting, value, least, most));
}

void validate_clip(const ClipRecipe& clip) {
  require("a number of frames", clip.frames, clip.stream == Stream::kFlow ? 2 : 1, kMaxInputFrames);
  require("a clip's length in seconds", clip.seconds, 0, 1e6);
  if (clip.stream != Stream::kFlow) return;
  validate(clip.flow);
  require("a bound on flow", clip.flow_bound, 0.5, kMaxInputSide);
  require("a number of flow channels", clip.flow_channels, 2, 3);
}

void validate_faces(const InputRecipe& input) {
  if (input.clip) throw ShapeError("faces are cropped only for a classifier of photos");
  require("a face's threshold", input.faces->threshold, 0, 1);
  require("a face's margin", input.faces->margin, 0, 1);
  require("a number of frames", input.faces->frames, 1,
          std::min<Index>(kMaxInputFrames, INT_MAX / input.photo_bytes()));
}

Shape shape_of(const InputRecipe& input, int samples, int channels) {
  if (input.clip) return {samples, input.clip->frames, input.height, input.width, channels};
  return {samples, input.height, input.width, channels};
}

}  // namespace

int InputRecipe::short_side() const {
  constexpr double kSlack = 1e-6;  // so that a crop of 224.0 / N gives N, however the division was rounded
  return crop ? static_cast<int>(std::max(width, height) / *crop + kSlack) : 0;
}

Shape InputRecipe::batch_shape(int samples) const { return shape_of(*this, samples, is_flow() ? 2 : 3); }

Shape InputRecipe::prepared_shape(int samples) const {
  return shape_of(*this, samples, is_flow() ? clip->flow_channels : colours.count());
}

void validate(const InputRecipe& input) {
  if (std::min(input.width, input.height) < 1 || std::max(input.width, input.height) > kMaxInputSide) {
    throw ShapeError(
        fmt::format("an input of {}x{} is outside 1 to {} pixels a side", input.width, input.height, kMaxInputSide));
  }
  if (input.crop) require("a crop", *input.crop, 0.5, 1);
  if (input.letterbox && (input.crop || input.clip)) throw ShapeError("a letterbox is only for whole photos");
  if (input.faces) validate_faces(input);
  if (!input.clip) return;
  validate_clip(*input.clip);
  if (input.clip->frames_taken() * input.photo_bytes() > INT_MAX) {
    throw ShapeError(fmt::format("{} would take more than 2 GiB each", to_string(input)));
  }
}

std::string to_string(const InputRecipe& input) {
  if (!input.clip) return fmt::format("{}x{} {}", input.width, input.height, input.faces ? "faces" : "photos");
  return fmt::format("clips of {} frames of {}x{} {}", input.clip->frames, input.width, input.height,
                     input.is_flow() ? "flow" : "RGB");
}

}  // namespace signet
