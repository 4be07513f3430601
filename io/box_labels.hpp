// The text that says where a photo's objects are: YOLO's labels, and WIDER FACE's. docs/data.md describes both.
// The parsers throw std::runtime_error, which names the line.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace signet::io {

inline constexpr std::size_t kMaxYoloLabelBytes = std::size_t{4} << 20;
inline constexpr std::size_t kMaxWiderLabelBytes = std::size_t{256} << 20;
inline constexpr int kMaxBoxesInPhoto = 10'000;
inline constexpr int kMaxBoxClasses = 2000;

// It may have no size, or lie off its photo.
struct TrueBox {
  float left = 0, top = 0, width = 0, height = 0;
  int label = 0;
  bool doubtful = false;  // a detector may as well find it as miss it
  int line = 0;
};

// The boxes are in fractions of the photo.
std::vector<TrueBox> parse_yolo_labels(std::string_view text);

struct WiderRecord {
  std::string photo;           // a relative path
  std::vector<TrueBox> boxes;  // in pixels
};

std::vector<WiderRecord> parse_wider_labels(std::string_view text);

}  // namespace signet::io
