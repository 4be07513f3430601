#include "io/jpeg.hpp"

#include <fmt/core.h>
#include <turbojpeg.h>

#include <memory>

#include "io/file.hpp"

namespace signet::io {

void write_jpeg(const std::filesystem::path& path, FrameSize size, std::span<const std::uint8_t> pixels) {
  constexpr int kQuality = 95;
  const bool is_grey = pixels.size() == size.pixels();
  if (!is_grey && pixels.size() != 3 * size.pixels()) throw std::invalid_argument("write_jpeg: wrong number of pixels");

  const std::unique_ptr<void, decltype(&tjDestroy)> encoder(tjInitCompress(), tjDestroy);
  if (!encoder) throw std::bad_alloc();
  unsigned char* bytes = nullptr;
  unsigned long count = 0;
  const int status =
      tjCompress2(encoder.get(), pixels.data(), size.width, 0, size.height, is_grey ? TJPF_GRAY : TJPF_RGB, &bytes,
                  &count, is_grey ? TJSAMP_GRAY : TJSAMP_420, kQuality, TJFLAG_ACCURATEDCT);
  const std::unique_ptr<unsigned char, decltype(&tjFree)> owner(bytes, tjFree);
  if (status != 0) throw FileError(path, fmt::format("cannot be written: {}", tjGetErrorStr2(encoder.get())));
  write_file(path, std::string_view(reinterpret_cast<const char*>(bytes), count));
}

}  // namespace signet::io
