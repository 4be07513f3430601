// Optical flow from files to files. See docs/video.md.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>

#include "engine/optical_flow.hpp"
#include "engine/program.hpp"
#include "io/flow_writer.hpp"
#include "io/video.hpp"
#include "tasks/observer.hpp"

namespace signet::tasks {

// How the work is cut up. It changes no result.
struct FlowPace {
  std::size_t chunk_pixels;  // the most in the pairs that go to the device together; one pair always goes
  int chunk_pairs;           // the most
  bool overlap;              // decode and write while the device computes
  int clips_at_once;
};

// A GPU is kept fed by the host's cores. On the CPU, the flow itself needs them all.
FlowPace pace_for(const Device& device);

// Computes chunks of pairs, for any number of threads, which take turns.
class FlowDevice {
 public:
  FlowDevice(const Device& device, const FlowSettings& settings, FlowPace pace);

  const FlowSettings& settings() const { return settings_; }
  const FlowPace& pace() const { return pace_; }
  // From [pairs + 1, height, width, 3] to the bytes of float32 [pairs, height, width, 2].
  Bytes compute(std::span<const std::uint8_t> frames, io::FrameSize size);

 private:
  FlowSettings settings_;
  FlowPace pace_;
  std::mutex turn_;
  ProgramCache programs_;
};

struct FlowJob {
  io::Sampling sampling;
  io::Sizing sizing;
  io::FlowOutput output;        // with no path, nothing is written
  std::filesystem::path truth;  // a .flo file to compare a single pair with, or nothing
  // Once this is set, the job throws FlowStopped after the chunk in hand, and leaves no temporary file.
  const std::atomic<bool>* stop = nullptr;
  std::function<void()> before_commit;  // if set, is called just before the output takes its place
};

struct FlowStopped : std::exception {
  const char* what() const noexcept override { return "stopped"; }
};

struct FlowResult {
  std::int64_t pairs = 0;
  io::FrameSize size;
  std::optional<double> endpoint_error;
};

// Both refuse an output that would change an input.
FlowResult flow_of_photos(FlowDevice& device, const std::filesystem::path& first, const std::filesystem::path& second,
                          const FlowJob& job);
FlowResult flow_of_clip(FlowDevice& device, const std::filesystem::path& clip, const FlowJob& job, Observer& observer,
                        int decoding_threads = io::codec_threads());

}  // namespace signet::tasks
