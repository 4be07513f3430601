#include "io/bounded_json.hpp"

#include <fmt/core.h>

#include <climits>
#include <cmath>

namespace signet::io {
namespace {

using nlohmann::json;

constexpr int kMaxDepth = 128;

void bound(json& value, int depth) {
  if (depth > kMaxDepth) throw std::runtime_error(fmt::format("its JSON is nested more than {} deep", kMaxDepth));
  if (value.is_number() && std::abs(value.get<double>()) > INT_MAX) value = value.dump();
  if (!value.is_structured()) return;
  for (json& inner : value) bound(inner, depth + 1);
}

}  // namespace

json parse_bounded_json(const std::string& text) {
  json value = json::parse(text);
  bound(value, 0);
  return value;
}

}  // namespace signet::io
