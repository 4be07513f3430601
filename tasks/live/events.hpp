// What `live` reports, a JSON line for each. docs/live.md lists the kinds and their fields.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "tasks/live/rules.hpp"

namespace signet::tasks::live {

struct Guess {
  std::string label;
  double confidence = 0;
};

struct Event {
  // A number that is not finite is written as null.
  using Value = std::variant<std::string, double, std::int64_t, std::vector<double>, std::vector<Guess>>;

  std::string kind;
  Time time{0};
  std::vector<std::pair<std::string, Value>> fields;

  Event with(std::string name, Value value) const;
  // Of a field that is there, and is text.
  const std::string& text(const std::string& name) const;
  // Without a line end.
  std::string json() const;
};

}  // namespace signet::tasks::live
