// When each frame of a file appears and what it takes to decode it, from a pass over the packets that decodes nothing.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "io/video.hpp"

namespace signet::io::ffmpeg {

enum class PacketUse : std::uint8_t { kNone, kReference, kWanted };

struct Timeline {
  struct Frame {
    std::int64_t time;  // in microseconds, on the file's clock
    int packet;         // counted from where reading starts
    int key_packet;     // where decoding must start
  };

  std::vector<Frame> frames;  // in the order in which they appear
  int packets = 0;
  std::int64_t origin = 0;              // the time of the clip's first frame
  std::optional<std::int64_t> seek_to;  // where reading starts, if not at the top
  // If not, as in AVI, packets only say when they are decoded, and which frame each one holds is unknown.
  bool has_shown_times = true;

  // What each packet is needed for, if only these frames are.
  std::vector<PacketUse> uses(std::span<const int> picks) const;
};

// Covers at least the window, and has at least one frame.
Timeline read_timeline(const std::filesystem::path& path, const Sampling& window);

}  // namespace signet::io::ffmpeg
