#include "tasks/clip_encoder.hpp"

#include "engine/clips.hpp"

namespace signet::tasks {

ClipEncoder::ClipEncoder(Model& model) {
  const InputRecipe& input = model.input();
  if (!input.clip) throw std::invalid_argument(std::string(model.architecture().name) + " takes photos, not clips");
  const ClipRecipe& clip = *input.clip;
  const bool has_frame_body = model.architecture().frame_body != nullptr;

  const Shape shape = input.is_flow() ? Shape{clip.frames_taken(), input.height, input.width, 3} : input.batch_shape(1);
  const Tensor frames = Tensor::input(shape, DType::kUint8);
  Tensor sample = frames;
  if (input.is_flow()) {
    sample = quantise_flow(optical_flow(frames, clip.flow), clip.flow_bound, clip.flow_starts_still ? 1 : 0);
  }
  if (has_frame_body) {
    Layers layers(model.parameters(), Mode::kInference);
    sample = model.frame_features(layers, model.prepare(layers, sample, {}));
  }
  type_ = sample.type();
  if (input.is_flow() || has_frame_body) {
    program_ = compile({frames}, {sample}, {}, {.device = model.parameters().device()});
  }
}

Bytes ClipEncoder::encode(std::span<const std::uint8_t> frames) {
  if (!program_) return {std::as_bytes(frames).begin(), std::as_bytes(frames).end()};
  program_->run({frames});
  return program_->output_bytes(0);
}

}  // namespace signet::tasks
