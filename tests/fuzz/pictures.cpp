// Photos' headers, and optical flow.

#include "io/file.hpp"
#include "io/flow_field.hpp"
#include "io/jpeg.hpp"
#include "io/photo_header.hpp"
#include "tests/fuzz/target.hpp"

namespace signet::fuzz {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Seeds = std::vector<std::string>;

void read_photo_header(const fs::path& file) {
  const io::PhotoHeader header = io::read_photo_header(contents(file));
  require(header.width >= 0 && header.height >= 0, "a photo's size is not negative");
  require(header.orientation >= 1 && header.orientation <= 8, "an orientation is one of EXIF's eight");
  if (header.format == io::PhotoFormat::kUnknown || header.cut_off) throw io::FileError(file, "is no whole photo");
}

Seeds photo_seeds(const fs::path& folder) {
  const io::Photo photo{2, 1, {1, 2, 3, 4, 5, 6}};
  io::write_png(folder / "png", photo);
  io::write_jpeg(folder / "jpeg", {photo.width, photo.height}, photo.rgb);
  const std::string turned = "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0"s;
  return {contents(folder / "png").insert(33, "\0\0\0\x1A"s + "eXIf" + turned + "1234"),
          contents(folder / "jpeg").insert(2, "\xFF\xE1\0\x22"s + "Exif\0\0"s + turned),
          "RIFF\x26\0\0\0WEBPEXIF\x1A\0\0\0"s + turned,
          turned,
          "BM\x06\0\0\0"s,
          "GIF89a\0;"s};
}

void read_flo(const fs::path& file) {
  const io::FlowField flow = io::read_flo(file);
  require(flow.xy.size() == 2 * flow.size.pixels(), "each pixel has two numbers");
  io::endpoint_error(flow.view(), flow.view());
  io::colour_wheel(flow.view(), io::longest_motion(flow.view()));
  io::to_bytes(flow.view(), 1, 20);
}

Seeds flo_seeds(const fs::path& folder) {
  io::write_flo(folder / "seed", io::FlowField{{1, 2}, {0.5F, -3, 1e10F, 0}}.view());
  return {contents(folder / "seed")};
}

}  // namespace

std::vector<Target> picture_targets() {
  return {{"photo-header", read_photo_header, photo_seeds}, {"flo", read_flo, flo_seeds}};
}

}  // namespace signet::fuzz
