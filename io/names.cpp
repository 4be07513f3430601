#include "io/names.hpp"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>
#include <tuple>
#include <unordered_map>

namespace signet::io {
namespace {

// Nothing, if the text is not UTF-8.
std::optional<std::string> folded(std::string_view text) {
  if (text.empty()) return "";
  utf8proc_uint8_t* result = nullptr;
  const auto length = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &result,
                                   static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD));
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(result, std::free);
  if (length < 0) return std::nullopt;
  return std::string(result, result + length);
}

std::string_view without_leading_zeros(std::string_view number) {
  return number.substr(std::min(number.find_first_not_of('0'), number.size() - 1));
}

}  // namespace

bool is_utf8(std::string_view text) { return folded(text).has_value(); }

bool is_whole_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string_view trimmed(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\r", "\n", "\xC2\xA0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string name_key(std::string_view name) { return folded(trimmed(name)).value_or(std::string(name)); }

std::string signer_key(std::string_view name) {
  const std::string key = name_key(name);
  const std::size_t point = std::min(key.find_first_of(".,"), key.size());
  const std::string_view whole = std::string_view(key).substr(0, point);
  const bool is_whole = is_whole_number(whole) && key.find_first_not_of('0', point + 1) == std::string::npos;
  return is_whole ? std::string(without_leading_zeros(whole)) : key;
}

std::vector<int> match_names(std::span<const std::string> names, std::span<const std::string> known) {
  std::unordered_map<std::string, int> positions;
  for (int i = 0; i < std::ssize(known); ++i) positions.try_emplace(name_key(known[i]), i);
  std::vector<int> matches;
  for (const std::string& name : names) {
    const auto found = positions.find(name_key(name));
    matches.push_back(found == positions.end() ? -1 : found->second);
  }
  return matches;
}

bool comes_before(std::string_view a, std::string_view b) {
  const auto rank = [](std::string_view name) {
    if (!is_whole_number(name)) return std::tuple(std::string_view::npos, name);
    const std::string_view digits = without_leading_zeros(name);
    return std::tuple(digits.size(), digits);
  };
  return rank(a) < rank(b);
}

std::string natural_key(std::string_view name) {
  constexpr std::string_view kDigits = "0123456789";
  const std::string text = name_key(name);
  std::string key;
  for (std::size_t done = 0; done < text.size();) {
    const std::size_t start = std::min(text.find_first_of(kDigits, done), text.size());
    const std::size_t end = std::min(text.find_first_not_of(kDigits, start), text.size());
    key.append(text, done, start - done);
    if (start < end) key += fmt::format("{:0>24}", std::string_view(text).substr(start, end - start));
    done = end;
  }
  return key;
}

std::string some_of(std::span<const std::string> names, std::size_t most) {
  if (names.size() <= most) return fmt::format("{}", fmt::join(names, ", "));
  return fmt::format("{} and {} more", fmt::join(names.first(most), ", "), names.size() - most);
}

}  // namespace signet::io
