#include "io/encode.hpp"

#include <fmt/core.h>
#include <stb_image_write.h>
#include <turbojpeg.h>

extern "C" {
#include <libavutil/base64.h>
}

#include <memory>
#include <stdexcept>

namespace signet::io {

// Neither stb_image_write nor FFmpeg can write a JPEG of one channel.
std::string encode_jpeg(int width, int height, std::span<const std::uint8_t> pixels, int quality) {
  const std::size_t area = static_cast<std::size_t>(width) * height;
  const bool is_grey = pixels.size() == area;
  if (!is_grey && pixels.size() != 3 * area) throw std::invalid_argument("encode_jpeg: wrong number of pixels");

  const std::unique_ptr<void, decltype(&tjDestroy)> encoder(tjInitCompress(), tjDestroy);
  if (!encoder) throw std::bad_alloc();
  unsigned char* bytes = nullptr;
  unsigned long count = 0;
  const int status = tjCompress2(encoder.get(), pixels.data(), width, 0, height, is_grey ? TJPF_GRAY : TJPF_RGB, &bytes,
                                 &count, is_grey ? TJSAMP_GRAY : TJSAMP_420, quality, TJFLAG_ACCURATEDCT);
  const std::unique_ptr<unsigned char, decltype(&tjFree)> owner(bytes, tjFree);
  if (status != 0) throw std::runtime_error(fmt::format("cannot be written: {}", tjGetErrorStr2(encoder.get())));
  return {reinterpret_cast<const char*>(bytes), count};
}

std::string encode_png(const Photo& photo) {
  std::string png;
  const auto append = [](void* text, void* bytes, int count) {
    static_cast<std::string*>(text)->append(static_cast<const char*>(bytes), count);
  };
  if (photo.rgb.empty() || photo.rgb.size() != std::size_t{3} * photo.width * photo.height ||
      stbi_write_png_to_func(append, &png, photo.width, photo.height, 3, photo.rgb.data(), 0) == 0) {
    throw std::runtime_error(
        fmt::format("cannot encode {} bytes as {}x{} pixels", photo.rgb.size(), photo.width, photo.height));
  }
  return png;
}

std::string encode_base64(std::string_view bytes) {
  if (bytes.size() > kMaxPhotoFileBytes) throw std::length_error("more than 1 GiB cannot be put into a page");
  std::string text(AV_BASE64_SIZE(bytes.size()), '\0');
  av_base64_encode(text.data(), static_cast<int>(text.size()), reinterpret_cast<const std::uint8_t*>(bytes.data()),
                   static_cast<int>(bytes.size()));
  text.pop_back();  // C's terminator
  return text;
}

}  // namespace signet::io
