#include "io/video/frame_order.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <tuple>

#include "io/lines.hpp"
#include "io/names.hpp"

namespace signet::io {
namespace {

constexpr std::string_view kDigits = "0123456789", kPoints = ".,";
constexpr double kMostUnevenSteps = 3;  // the longest over the shortest, which allows for a few lost frames

// A name, cut around the digits after one of its points.
struct Frame {
  std::string name;
  std::string before;  // as natural_key gives it
  std::string digits, after;

  auto rank() const { return std::tuple(before + natural_key(digits + after), name); }
};
using Frames = std::vector<Frame>;

Frames sorted(Frames frames) {
  std::vector<std::pair<std::tuple<std::string, std::string>, Frame*>> ranked;
  for (Frame& frame : frames) ranked.emplace_back(frame.rank(), &frame);
  std::ranges::sort(ranked);
  Frames result;
  for (const auto& [rank, frame] : ranked) result.push_back(std::move(*frame));
  return result;
}

bool has_another_point(const Frame& frame) { return frame.after.find_first_of(kPoints) != std::string::npos; }

// Moves on to the next point. Returns whether it stands between two digits.
bool cut_at_next_point(Frame& frame) {
  const std::string rest = frame.digits + frame.after;
  const std::size_t start = rest.find_first_of(kPoints) + 1;
  const std::size_t end = std::min(rest.find_first_not_of(kDigits, start), rest.size());
  frame.before += natural_key(rest.substr(0, start));
  frame.digits = rest.substr(start, end - start);
  frame.after = rest.substr(end);
  return start > 1 && kDigits.contains(rest[start - 2]) && end > start;
}

std::size_t length_of(const Frame& frame) { return frame.digits.size(); }

// Fractions of one length sort as whole numbers do.
Frames as_fractions(Frames frames) {
  const std::size_t longest = length_of(std::ranges::max(frames, {}, length_of));
  for (Frame& frame : frames) frame.digits.resize(longest, '0');
  return sorted(std::move(frames));
}

// Zeros in front pad a counter to one length, so none is shorter than a padded one.
bool may_be_counters(const Frames& frames) {
  const std::size_t shortest = length_of(std::ranges::min(frames, {}, length_of));
  return std::ranges::none_of(
      frames, [&](const Frame& frame) { return frame.digits.starts_with('0') && length_of(frame) > shortest; });
}

// Fractions that differ in length were printed without zeros at the end, but for ".0".
bool may_be_fractions(const Frames& frames) {
  return std::ranges::none_of(frames,
                              [](const Frame& frame) { return frame.digits.ends_with('0') && length_of(frame) > 1; });
}

bool rises_evenly(const Frames& frames) {
  double least = std::numeric_limits<double>::infinity(), most = 0;
  for (std::size_t i = 1; i < frames.size(); ++i) {
    const double step = to_number(frames[i].digits).value_or(0) - to_number(frames[i - 1].digits).value_or(0);
    if (frames[i].before != frames[i - 1].before || step == 0) continue;
    least = std::min(least, step);
    most = std::max(most, step);
  }
  return most <= kMostUnevenSteps * least;
}

Frames as_counters_or_fractions(const Frames& frames) {
  Frames counters = sorted(frames), fractions = as_fractions(frames);
  const auto [counter, fraction] = std::ranges::mismatch(counters, fractions, {}, &Frame::name, &Frame::name);
  if (counter == counters.end()) return counters;
  if (const bool counts = may_be_counters(frames); counts != may_be_fractions(frames)) {
    return counts ? counters : fractions;
  }
  if (const bool counts = rises_evenly(counters); counts != rises_evenly(fractions)) {
    return counts ? counters : fractions;
  }
  throw std::runtime_error(
      fmt::format("has frames in no clear order: {} comes before {} if the digits after the point count frames, and "
                  "after it if they are a fraction. Rename the frames so that all have as many digits there",
                  counter->name, fraction->name));
}

}  // namespace

std::vector<std::string> in_playing_order(const std::vector<std::string>& names) {
  Frames frames;
  for (const std::string& name : names) frames.push_back({.name = name, .after = name});
  while (!frames.empty() && std::ranges::all_of(frames, has_another_point)) {
    bool are_numbers = true;
    for (Frame& frame : frames) are_numbers = cut_at_next_point(frame) && are_numbers;
    if (are_numbers) frames = as_counters_or_fractions(frames);
  }
  std::vector<std::string> ordered;
  for (Frame& frame : sorted(std::move(frames))) ordered.push_back(std::move(frame.name));
  return ordered;
}

}  // namespace signet::io
