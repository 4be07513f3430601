#include "io/jpeg.hpp"

#include "io/encode.hpp"
#include "io/file.hpp"

namespace signet::io {

void write_jpeg(const std::filesystem::path& path, FrameSize size, std::span<const std::uint8_t> pixels) {
  constexpr int kQuality = 95;
  write_file(path, naming_the_file(path, [&] { return encode_jpeg(size.width, size.height, pixels, kQuality); }));
}

}  // namespace signet::io
