#include "weights/cfg_sections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <stdexcept>

#include "io/lines.hpp"

namespace signet::weights {
namespace {

std::string squeezed(std::string_view line) {
  std::string text;
  for (const unsigned char c : line.substr(0, line.find_first_of("#;"))) {
    if (std::isspace(c) == 0) text += static_cast<char>(std::tolower(c));
  }
  return text;
}

}  // namespace

void CfgSection::refuse(const std::string& key, const std::string& cause) const {
  const auto entry = entries_.find(key);
  if (entry == entries_.end()) throw std::runtime_error(fmt::format("line {}: [{}] {}", line_, name_, cause));
  throw std::runtime_error(
      fmt::format("line {}: {} {}", entry->second.line, io::excerpt(key + "=" + entry->second.value), cause));
}

const std::string* CfgSection::take(const std::string& key) {
  const auto entry = entries_.find(key);
  if (entry == entries_.end()) return nullptr;
  entry->second.read = true;
  return &entry->second.value;
}

std::vector<float> CfgSection::numbers(const std::string& key, float least, float most) {
  std::vector<float> list;
  const std::string* text = take(key);
  if (text == nullptr) return list;
  for (const std::string_view field : io::split(*text, ",")) {
    const std::optional<double> value = io::to_number(field);
    if (!value || *value < least || *value > most)
      refuse(key, fmt::format("is not a number from {} to {}", least, most));
    list.push_back(static_cast<float>(*value));
  }
  if (list.empty()) refuse(key, "has no value");
  return list;
}

std::vector<int> CfgSection::integers(const std::string& key, int least, int most) {
  std::vector<int> list;
  for (const float value : numbers(key, static_cast<float>(least), static_cast<float>(most))) {
    if (static_cast<float>(list.emplace_back(static_cast<int>(value))) != value) refuse(key, "is not whole");
  }
  return list;
}

float CfgSection::number(const std::string& key, float absent, float least, float most) {
  const std::vector<float> list = numbers(key, least, most);
  if (list.size() > 1) refuse(key, "must be a single number, with a point for any fraction");
  return list.empty() ? absent : list[0];
}

int CfgSection::integer(const std::string& key, int absent, int least, int most) {
  const std::vector<int> list = integers(key, least, most);
  if (list.size() > 1) refuse(key, "must be a single number");
  return list.empty() ? absent : list[0];
}

int CfgSection::choice(const std::string& key, int absent, std::span<const char* const> names) {
  const std::string* text = take(key);
  if (text == nullptr) return absent;
  const auto found = std::ranges::find(names, *text);
  if (found == names.end()) refuse(key, fmt::format("is none of {}", fmt::join(names, ", ")));
  return static_cast<int>(found - names.begin());
}

void CfgSection::allow_only(const std::string& key, float value) {
  const std::string* text = take(key);
  if (text != nullptr && io::to_number(*text) != value) refuse(key, fmt::format("is not supported: only {} is", value));
}

void CfgSection::ignore(std::string_view keys) {
  for (const std::string_view key : io::split(keys, " ")) take(std::string(key));
}

void CfgSection::refuse_unread_keys() const {
  for (const auto& [key, entry] : entries_) {
    if (!entry.read) refuse(key, fmt::format("is no key of [{}] that Signet knows, and may change the result", name_));
  }
}

std::vector<CfgSection> split_cfg(std::string_view text) {
  std::vector<CfgSection> sections;
  for (io::Lines lines(text); lines.next();) {
    const std::string line = squeezed(lines.text());
    const std::size_t equals = line.find('=');
    if (line.starts_with('[') && line.ends_with(']')) {
      sections.emplace_back(line.substr(1, line.size() - 2), lines.number());
    } else if (equals != std::string::npos && !sections.empty()) {
      sections.back().add(line.substr(0, equals), line.substr(equals + 1), lines.number());
    } else if (!line.empty()) {
      lines.refuse(sections.empty() ? "comes before the [net] that a Darknet .cfg starts with"
                                    : "is neither a [section] nor a key=value");
    }
  }
  return sections;
}

}  // namespace signet::weights
