// Changes a frame's size and kind of pixels in one step. For use inside io/ only.
#pragma once

#include <array>

#include "io/ffmpeg.hpp"
#include "io/orientation.hpp"

namespace signet::io::ffmpeg {

// Antialiased, with colour at full resolution and sums that are rounded rather than cut.
inline constexpr int kAccurateScaling = SWS_BILINEAR | SWS_FULL_CHR_H_INT | SWS_ACCURATE_RND;

Handle<AVFrame> new_frame(int width, int height, AVPixelFormat format);

class Scaler {
 public:
  // Large frames are scaled on this many threads, where 0 is all cores.
  explicit Scaler(int threads = 1) : threads_(threads) {}

  // Follows the frame's colour matrix and range; where it names none, BT.601. Each frame may differ from the last.
  // The result lasts until the next call.
  StoredPixels to_rgb(const AVFrame& frame, int width, int height, int flags);

 private:
  int threads_;
  std::array<int, 8> prepared_for_{};
  Handle<SwsContext> context_;
  Handle<AVFrame> rgb_;  // has padding, as the library may write past the end of a row
};

}  // namespace signet::io::ffmpeg
