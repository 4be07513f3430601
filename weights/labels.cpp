#include "weights/labels.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "io/file.hpp"
#include "io/names.hpp"

namespace signet::weights {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t kMaxLabelBytes = 16 << 20;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Without blank pieces, or the empty cells that a spreadsheet leaves at their ends.
Names split(std::string_view text, std::string_view separators) {
  Names pieces;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of(separators, start), text.size());
    const std::string_view piece = io::trimmed(text.substr(start, end - start));
    const std::string_view filled = piece.substr(0, piece.find_last_not_of(",; \t") + 1);
    if (!filled.empty()) pieces.emplace_back(filled);
  }
  return pieces;
}

// "0 A", "1<tab>B" or "2,C", in any order. Numbers count only if they number all lines, so "7 up" stays a name.
void follow_line_numbers(Names& names) {
  std::map<std::string, std::string_view> by_number;
  for (const std::string_view name : names) {
    const std::size_t end = name.find_first_of(" \t,;:");
    if (end != std::string_view::npos) by_number.emplace(name.substr(0, end), io::trimmed(name.substr(end + 1)));
  }
  const std::size_t first = by_number.contains("0") ? 0 : 1;
  Names in_order;
  while (in_order.size() < names.size()) {
    in_order.emplace_back(by_number[std::to_string(first + in_order.size())]);
    if (in_order.back().empty()) return;
  }
  names = std::move(in_order);
}

// A comma before a space is part of a name, as in "tench, Tinca tinca".
bool has_columns(const std::string& line) {
  const std::size_t separator = line.find_first_of(",;\t");
  return separator != std::string::npos && line.compare(separator, 2, ", ") != 0;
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
  if (names.empty()) throw io::FileError(path, "is empty");
  if (names.size() == 1 && count > 1) names = split(names.front(), ",;\t");
  if (std::ssize(names) != count) {
    throw io::FileError(
        path, fmt::format("has {} names ({}), but the model has {} outputs", names.size(), io::some_of(names), count));
  }
  follow_line_numbers(names);
  if (std::ranges::all_of(names, has_columns)) throw io::FileError(path, "has several columns; keep only the names");
  std::set<std::string> keys;
  for (int label = 0; label < count; ++label) {
    std::string& name = names[label];
    if (name.size() > 2 && name.starts_with('"') && name.ends_with('"')) name = name.substr(1, name.size() - 2);
    while (!keys.insert(io::name_key(name)).second) name += fmt::format(" ({})", label);
  }
  return names;
}

}  // namespace signet::weights
