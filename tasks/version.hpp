#pragma once

#include <string_view>

namespace signet {

std::string_view version();

}  // namespace signet
