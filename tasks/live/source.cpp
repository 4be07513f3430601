#include "tasks/live/source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "io/camera.hpp"
#include "io/file.hpp"
#include "io/names.hpp"

namespace signet::tasks::live {
namespace {

namespace fs = std::filesystem;

void crop(io::Photo& photo, const Region& region) {
  const auto [width, height] = region.size;
  io::Photo part{width, height, std::vector<std::uint8_t>(3 * region.size.pixels())};
  for (std::size_t y = 0; y < static_cast<std::size_t>(height); ++y) {
    std::copy_n(&photo.rgb[3 * ((region.top + y) * photo.width + region.left)], 3 * width, &part.rgb[3 * y * width]);
  }
  photo = std::move(part);
}

// `reader` is an io::Camera or an io::VideoReader.
template <class Reader>
ReadFrame frames_of(const std::shared_ptr<Reader>& reader, const std::optional<Region>& region) {
  const io::FrameSize size = reader->size();
  if (region && (std::min(region->left, region->top) < 0 || std::min(region->size.width, region->size.height) < 1 ||
                 region->size.width > size.width - region->left || region->size.height > size.height - region->top)) {
    throw std::invalid_argument(fmt::format("the region is not within the frames of {}x{}", size.width, size.height));
  }
  return [=](io::Photo& photo) {
    photo = {size.width, size.height, std::vector<std::uint8_t>(3 * size.pixels())};
    const std::optional<double> time = reader->read(photo.rgb);
    if (region) crop(photo, *region);
    return time;
  };
}

std::string list_of_cameras() {
  std::string list;
  for (const auto& [device, name] : io::list_cameras()) list += fmt::format("\n  {}  {}", device.native(), name);
  return list.empty() ? "No camera is plugged in" : "The cameras are:" + list;
}

}  // namespace

Source find_source(const SourceChoice& choice) {
  std::error_code ignored;
  fs::path path = choice.name;
  if (io::is_whole_number(choice.name) && !fs::exists(path, ignored)) path = "/dev/video" + choice.name;
  if (choice.name.empty()) throw std::invalid_argument("give --source, a camera or a video. " + list_of_cameras());
  if (!fs::exists(path, ignored)) throw io::FileError(path, "is no camera and no file. " + list_of_cameras());

  if (fs::is_character_file(path, ignored)) {
    const auto open = [=] {
      return frames_of(std::make_shared<io::Camera>(path, io::Sizing{}, choice.capture, choice.rate), choice.region);
    };
    return {open, Pace::kCamera};
  }
  if (choice.capture.pixels() > 0 || choice.rate > 0) {
    throw std::invalid_argument(fmt::format("a size and a rate are for cameras, and {} is a video", choice.name));
  }
  // One thread decodes, as for a camera, and leaves the other cores to the network.
  const auto open = [=] {
    return frames_of(std::make_shared<io::VideoReader>(path, io::Sampling{}, io::Sizing{}, 1), choice.region);
  };
  return {open, choice.real_time ? Pace::kRealTime : Pace::kFast};
}

}  // namespace signet::tasks::live
