#include "io/box_labels.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "io/lines.hpp"

namespace signet::io {
namespace {

// Empty unless every field is a number. A comma separates fields, unless others do: then it is a decimal point.
std::vector<double> numbers_in(std::string_view line) {
  constexpr double kLargest = 1e7;
  std::vector<std::string_view> fields = split(line, " \t;");
  const auto ends_in_comma = [](std::string_view field) { return field.ends_with(','); };
  if (fields.size() == 1 || std::ranges::any_of(fields, ends_in_comma)) fields = split(line, " \t,");
  std::vector<double> numbers;
  for (const std::string_view field : fields) {
    std::string text(field);
    std::ranges::replace(text, ',', '.');
    const std::optional<double> number = to_number(text);
    if (!number || std::abs(*number) > kLargest) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

bool is_whole_below(double number, int end) { return number >= 0 && number < end && number == std::floor(number); }

// Skips comments, and the empty rows of a spreadsheet.
bool next_row(Lines& lines) {
  while (lines.next()) {
    if (!lines.text().starts_with('#') && !split(lines.text(), " \t;,").empty()) return true;
  }
  return false;
}

void check_length(std::string_view text, std::size_t limit) {
  if (text.size() > limit) throw std::runtime_error(fmt::format("is longer than the limit of {} bytes", limit));
}

// Left, top, width and height, and then blur, expression, illumination, invalid, occlusion and pose.
TrueBox wider_box(const Lines& lines) {
  constexpr std::size_t kInvalid = 7;
  const std::vector<double> row = numbers_in(lines.text());
  if (row.size() != 4 && row.size() != 10) lines.refuse("is no face: that takes 10 numbers, or the first 4 of them");
  const auto at = [&](std::size_t column) { return static_cast<float>(row[column]); };
  return {at(0), at(1), at(2), at(3), 0, row.size() > kInvalid && row[kInvalid] != 0, lines.number()};
}

}  // namespace

std::vector<TrueBox> parse_yolo_labels(std::string_view text) {
  check_length(text, kMaxYoloLabelBytes);
  std::vector<TrueBox> boxes;
  for (Lines lines(text); next_row(lines);) {
    const std::vector<double> row = numbers_in(lines.text());
    if (row.size() != 5) lines.refuse("is not five numbers: class, centre x, centre y, width and height");
    if (!is_whole_below(row[0], kMaxBoxClasses)) {
      lines.refuse(fmt::format("does not start with a class from 0 to {}", kMaxBoxClasses - 1));
    }
    if (std::max({row[1], row[2], row[3], row[4]}) > 2) lines.refuse("looks like pixels: give fractions of the photo");
    if (std::min(row[3], row[4]) < 0) lines.refuse("has a negative size");
    if (std::ssize(boxes) == kMaxBoxesInPhoto) lines.refuse(fmt::format("is past the limit of {} boxes", boxes.size()));
    boxes.push_back({static_cast<float>(row[1] - row[3] / 2), static_cast<float>(row[2] - row[4] / 2),
                     static_cast<float>(row[3]), static_cast<float>(row[4]), static_cast<int>(row[0]), false,
                     lines.number()});
  }
  return boxes;
}

std::vector<WiderRecord> parse_wider_labels(std::string_view text) {
  check_length(text, kMaxWiderLabelBytes);
  std::vector<WiderRecord> records;
  for (Lines lines(text); next_row(lines);) {
    if (const std::vector<double> row = numbers_in(lines.text()); !row.empty()) {
      // The published files follow a count of 0 with a row of zeros.
      const bool is_filler = std::ranges::count(row, 0.0) == std::ssize(row);
      if (is_filler && !records.empty() && records.back().boxes.empty()) continue;
      lines.refuse("stands where WIDER FACE's format has the path of a photo");
    }
    WiderRecord& record = records.emplace_back(WiderRecord{std::string(lines.text())});
    std::ranges::replace(record.photo, '\\', '/');
    const auto advance = [&] {
      if (!next_row(lines)) throw std::runtime_error("is cut off in the record of " + excerpt(record.photo));
    };
    advance();
    const std::vector<double> count = numbers_in(lines.text());
    if (count.size() != 1 || !is_whole_below(count[0], kMaxBoxesInPhoto + 1)) {
      lines.refuse(fmt::format("is not a count of faces, from 0 to {}", kMaxBoxesInPhoto));
    }
    for (int face = 0; face < count[0]; ++face) {
      advance();
      record.boxes.push_back(wider_box(lines));
    }
  }
  if (records.empty()) throw std::runtime_error("is empty");
  return records;
}

}  // namespace signet::io
