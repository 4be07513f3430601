#include "weights/labels.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "io/file.hpp"
#include "io/names.hpp"

namespace signet::weights {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t kMaxLabelBytes = 16 << 20;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Without blank pieces.
Names split(std::string_view text, std::string_view separators) {
  Names pieces;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of(separators, start), text.size());
    const std::string_view piece = io::trimmed(text.substr(start, end - start));
    if (!piece.empty()) pieces.emplace_back(piece);
  }
  return pieces;
}

// "0 A", "1<tab>B" or "2,C". Numbers are dropped only if they count all lines, so "7 up" stays a name.
void drop_line_numbers(Names& names) {
  const std::size_t first = names.front().starts_with('1') ? 1 : 0;
  Names bare;
  for (const std::string& name : names) {
    const std::size_t end = name.find_first_of(" \t,;:");
    if (end == std::string::npos || name.substr(0, end) != std::to_string(first + bare.size())) return;
    bare.emplace_back(io::trimmed(std::string_view(name).substr(end + 1)));
    if (bare.back().empty()) return;
  }
  names = std::move(bare);
}

}  // namespace

std::vector<std::string> read_labels(const std::filesystem::path& path, int count) {
  std::string text = io::read_file(path, kMaxLabelBytes);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  if (!io::is_utf8(text) || text.find('\0') != std::string::npos) throw io::FileError(path, "is not UTF-8 text");
  if (io::trimmed(text).starts_with('{') || io::trimmed(text).starts_with('[')) {
    throw io::FileError(path, "is JSON or Python; write one name on each line");
  }
  Names names = split(text, "\r\n");
  if (names.size() == 1 && count > 1) names = split(names.front(), ",;\t");
  if (std::ssize(names) != count) {
    throw io::FileError(
        path, fmt::format("has {} names ({}), but the model has {} outputs", names.size(), io::some_of(names), count));
  }
  drop_line_numbers(names);
  std::set<std::string> keys;
  for (int label = 0; label < count; ++label) {
    std::string& name = names[label];
    if (name.size() > 2 && name.starts_with('"') && name.ends_with('"')) name = name.substr(1, name.size() - 2);
    while (!keys.insert(io::name_key(name)).second) name += fmt::format(" ({})", label);
  }
  return names;
}

}  // namespace signet::weights
