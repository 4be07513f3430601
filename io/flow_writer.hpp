// Writes a clip's optical flow as it is computed, in each form that docs/video.md lists.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>

#include "io/video.hpp"

namespace signet::io {

enum class FlowFormat : std::uint8_t { kNpy, kFlo, kPicture, kVideo, kDenseflow };

// The format that a file's extension stands for, if any.
std::optional<FlowFormat> flow_format_of(const std::filesystem::path& path);

// I3D's, in pixels.
inline constexpr float kUsualFlowBound = 20;

struct FlowOutput {
  // A file, if its extension stands for `format`. Otherwise a folder of numbered files.
  std::filesystem::path path;
  FlowFormat format = FlowFormat::kNpy;
  // The longest motion that eight bits tell apart. By default a single picture's longest, and else the usual one.
  std::optional<float> bound;
};

class FlowWriter {
 public:
  virtual ~FlowWriter() = default;

  // `fields` is [pairs, height, width, 2].
  virtual void write(std::span<const float> fields) = 0;
  // Until this, the output is as it was.
  virtual void commit() = 0;
};

// Throws if the output cannot hold `pairs`, or is a folder that holds anything but clutter and an earlier output of
// this format.
std::unique_ptr<FlowWriter> open_flow_writer(const FlowOutput& output, FrameSize size, int pairs, double rate);

}  // namespace signet::io
