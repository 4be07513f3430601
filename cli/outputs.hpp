// What an output file may replace. Each verb also demands an ending for it, and keeps it apart from its inputs.
#pragma once

#include <string>

namespace signet::cli {

// Why nothing may be written to `path`, or "" if it may, as the check of a flag gives it.
std::string why_not_writable(const std::string& path);

}  // namespace signet::cli
