#include "tasks/live/events.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace signet::tasks::live {
namespace {

using Json = nlohmann::ordered_json;

double rounded(double number) { return std::round(number * 1e4) / 1e4; }

struct ToJson {
  Json operator()(const std::string& text) const { return text; }
  Json operator()(std::int64_t count) const { return count; }
  Json operator()(double number) const { return rounded(number); }
  Json operator()(const Guess& guess) const {
    return {{"label", guess.label}, {"confidence", rounded(guess.confidence)}};
  }
  template <class Element>
  Json operator()(const std::vector<Element>& elements) const {
    Json list = Json::array();
    for (const Element& element : elements) list.push_back((*this)(element));
    return list;
  }
};

}  // namespace

Event Event::with(std::string name, Value value) const {
  Event longer = *this;
  longer.fields.emplace_back(std::move(name), std::move(value));
  return longer;
}

const std::string& Event::text(const std::string& name) const {
  const auto found = std::ranges::find(fields, name, &std::pair<std::string, Value>::first);
  if (found == fields.end()) throw std::logic_error(kind + " has no " + name);
  return std::get<std::string>(found->second);
}

std::string Event::json() const {
  Json line{{"event", kind}, {"time", seconds(time)}};
  for (const auto& [name, value] : fields) line[name] = std::visit(ToJson{}, value);
  return line.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace signet::tasks::live
