#include "io/photo_header.hpp"

#include <libexif/exif-data.h>

#include <algorithm>
#include <memory>
#include <new>
#include <string>

namespace signet::io {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kExifPrefix = "Exif\0\0"sv;
constexpr std::size_t kMaxExifBytes = 0xFFF0;  // libexif reads no further

// What there is of `count` bytes from `at` on, so that no offset in a file needs a check of its own.
std::string_view slice(std::string_view bytes, std::size_t at, std::size_t count) {
  return bytes.substr(std::min(at, bytes.size()), count);
}

std::size_t big_endian(std::string_view bytes) {
  std::size_t value = 0;
  for (const unsigned char byte : bytes) value = value << 8 | byte;
  return value;
}

std::size_t little_endian(std::string_view bytes) { return big_endian(std::string(bytes.rbegin(), bytes.rend())); }

// A number from the first directory of a TIFF file, or 0. EXIF data is such a file, whichever format carries it.
ExifLong tag_in(std::string_view tiff, ExifTag tag) {
  if (tiff.starts_with(kExifPrefix)) tiff.remove_prefix(kExifPrefix.size());
  // The directory may lie beyond libexif's reach. It holds single numbers itself, so it can be moved to the front.
  const bool little = tiff.starts_with("II");
  const std::size_t directory = (little ? little_endian : big_endian)(slice(tiff, 4, 4));
  std::string block(kExifPrefix);
  block += little ? "II*\0\x08\0\0\0"sv : "MM\0*\0\0\0\x08"sv;
  block += slice(tiff, directory, kMaxExifBytes);

  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(exif_data_new(), exif_data_unref);
  if (!exif) throw std::bad_alloc();
  exif_data_unset_option(exif.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  exif_data_unset_option(exif.get(), EXIF_DATA_OPTION_IGNORE_UNKNOWN_TAGS);
  exif_data_load_data(exif.get(), reinterpret_cast<const unsigned char*>(block.data()), block.size());
  const ExifEntry* entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], tag);
  if (entry == nullptr || entry->size < 2) return 0;
  const ExifByteOrder order = exif_data_get_byte_order(exif.get());
  return entry->size == 4 ? exif_get_long(entry->data, order) : exif_get_short(entry->data, order);
}

int orientation_in(std::string_view tiff) {
  const ExifLong value = tag_in(tiff, EXIF_TAG_ORIENTATION);
  return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
}

// Segments are 0xFF, a marker, a length that counts itself, and a body. The pixels follow the first scan's segment.
PhotoHeader jpeg_header(std::string_view bytes) {
  constexpr std::size_t kFirstFrame = 0xC0, kLastHuffmanFrame = 0xC3, kHuffmanTables = 0xC4, kScan = 0xDA;
  constexpr std::size_t kExif = 0xE1, kAdobe = 0xEE;
  bool four_channels = false, from_adobe = false;
  PhotoHeader header{.format = PhotoFormat::kJpeg, .cut_off = true};
  for (std::size_t at = bytes.find('\xFF', 2); at < bytes.size(); at = bytes.find('\xFF', at)) {
    const std::size_t marker = big_endian(slice(bytes, ++at, 1));
    if (marker < kFirstFrame || marker == 0xFF) continue;  // stray bytes and padding
    const std::size_t length = std::max<std::size_t>(2, big_endian(slice(bytes, at + 1, 2)));
    const std::string_view body = slice(bytes, at + 3, length - 2);
    at += 1 + length;
    if (marker <= kLastHuffmanFrame) {
      header.height = big_endian(slice(body, 1, 2));
      header.width = big_endian(slice(body, 3, 2));
      four_channels = big_endian(slice(body, 5, 1)) == 4;
    } else if (marker == kAdobe && body.starts_with("Adobe")) {
      from_adobe = true;
    } else if (marker == kHuffmanTables) {
      header.suits_stb = true;  // webcams leave them out, and stb_image then decodes with whatever its memory holds
    } else if (marker == kExif && body.starts_with(kExifPrefix) && header.orientation == 1) {
      header.orientation = orientation_in(body);
    } else if (marker == kScan) {
      header.cut_off = bytes.find("\xFF\xD9", at) == std::string_view::npos;
      break;
    }
  }
  header.unnamed_colours = four_channels && !from_adobe;
  return header;
}

// Chunks are a length, a name, a body and a checksum.
PhotoHeader png_header(std::string_view bytes) {
  PhotoHeader header{.format = PhotoFormat::kPng, .cut_off = true, .suits_stb = true};
  for (std::size_t at = 8; at < bytes.size() && header.cut_off;) {
    const std::size_t length = big_endian(slice(bytes, at, 4));
    const std::string_view name = slice(bytes, at + 4, 4);
    const std::string_view body = slice(bytes, at + 8, length);
    if (name == "IHDR" && header.width == 0) {
      header.width = big_endian(slice(body, 0, 4));
      header.height = big_endian(slice(body, 4, 4));
    }
    if (name == "eXIf") header.orientation = orientation_in(body);
    if (name == "IEND") header.cut_off = false;
    at += 12 + length;
  }
  return header;
}

// Chunks are a name, a length and a body of even size, inside one that spans the file.
PhotoHeader webp_header(std::string_view bytes) {
  PhotoHeader header{.format = PhotoFormat::kWebp, .cut_off = 8 + little_endian(slice(bytes, 4, 4)) > bytes.size()};
  for (std::size_t at = 12; at < bytes.size();) {
    const std::size_t length = little_endian(slice(bytes, at + 4, 4));
    if (slice(bytes, at, 4) == "EXIF") header.orientation = orientation_in(slice(bytes, at + 8, length));
    at += 8 + length + length % 2;
  }
  return header;
}

PhotoHeader tiff_header(std::string_view bytes) {
  constexpr ExifLong kOldJpeg = 6, kJpeg = 7;  // FFmpeg gives a black picture for these, and no error
  const ExifLong compression = tag_in(bytes, EXIF_TAG_COMPRESSION);
  if (compression == kOldJpeg || compression == kJpeg) return {};
  return {.format = PhotoFormat::kTiff, .orientation = orientation_in(bytes)};
}

}  // namespace

// stb_image knows more formats than JPEG and PNG, but does not notice when a file of the others is cut off.
PhotoHeader read_photo_header(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xD8")) return jpeg_header(bytes);
  if (bytes.starts_with("\x89PNG")) return png_header(bytes);
  if (bytes.starts_with("RIFF") && slice(bytes, 8, 4) == "WEBP") return webp_header(bytes);
  if (bytes.starts_with("II*\0"sv) || bytes.starts_with("MM\0*"sv)) return tiff_header(bytes);
  if (bytes.starts_with("BM")) {
    return {.format = PhotoFormat::kBmp, .cut_off = little_endian(slice(bytes, 2, 4)) > bytes.size()};
  }
  if (bytes.starts_with("GIF8")) return {.format = PhotoFormat::kGif, .cut_off = !bytes.ends_with("\0;"sv)};
  if (bytes.starts_with("P5") || bytes.starts_with("P6")) return {.format = PhotoFormat::kPnm};
  return {};
}

}  // namespace signet::io
