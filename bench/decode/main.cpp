// Writes a clip's sampled frames to standard output as raw RGB, to be timed beside the ffmpeg command.

#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include "io/video.hpp"

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: signet-decode CLIP FRAMES SHORT_SIDE (0 for each frame, and for the clip's own size)\n", stderr);
    return 2;
  }
  try {
    signet::io::VideoReader clip(argv[1], {.frames = std::stoi(argv[2])}, {.short_side = std::stoi(argv[3])});
    std::vector<std::uint8_t> rgb(3 * clip.size().pixels());
    while (clip.read(rgb)) {
      if (std::fwrite(rgb.data(), rgb.size(), 1, stdout) != 1) return 1;
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "signet-decode: %s\n", error.what());
    return 1;
  }
}
