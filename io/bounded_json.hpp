#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace signet::io {

// For JSON from a user's file. Deep nesting is refused, as copying or printing a value recurses. A number that no int
// can hold becomes text, so that reading it throws, where nlohmann's cast would give some other number.
nlohmann::json parse_bounded_json(const std::string& text);

}  // namespace signet::io
