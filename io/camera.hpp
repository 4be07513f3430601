// A Video4Linux camera, as RGB frames.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/video.hpp"

namespace signet::io {

struct CameraName {
  std::filesystem::path device;
  std::string name;
};

// Those that are plugged in, without the further devices that a camera has for its metadata.
std::vector<CameraName> list_cameras();

// Throws FileError, naming the device, if it is absent, busy, unplugged, or silent for five seconds.
class Camera {
 public:
  // `device` is such as /dev/video0. The camera records at the nearest that it has to `capture` and `rate`; where they
  // are 0, as it is set.
  explicit Camera(const std::filesystem::path& device, const Sizing& sizing = {}, FrameSize capture = {}, int rate = 0);
  ~Camera();

  FrameSize size() const { return size_; }
  // Waits for the next frame, fills `rgb`, which is [height, width, 3], and returns the seconds since the first frame.
  double read(std::span<std::uint8_t> rgb);

 private:
  class Stream;

  std::filesystem::path device_;
  std::unique_ptr<Stream> stream_;
  FrameSize size_;
};

}  // namespace signet::io
