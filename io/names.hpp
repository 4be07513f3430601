// How names that people type, of classes, signers and columns, are compared and ordered.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace signet::io {

bool is_utf8(std::string_view text);
bool is_whole_number(std::string_view text);

// Without the white space around it, which includes no-break spaces.
std::string_view trimmed(std::string_view text);

// Two names mean the same if their keys are equal. Letter case, surrounding space and the way in which an accent
// is encoded (macOS and Windows differ) do not count.
std::string name_key(std::string_view name);

// As name_key, but "07" is also "7": a spreadsheet drops the zero, and one person must not pass for two.
std::string signer_key(std::string_view name);

// For each of `names`, the position in `known` of the one that means the same, or -1.
std::vector<int> match_names(std::span<const std::string> names, std::span<const std::string> known);

// Whole numbers come first, by value, so that 2 is before 10. Other names follow in the order of their bytes.
bool comes_before(std::string_view a, std::string_view b);

// Sorting by this key puts "frame2" before "Frame10", as a file manager does.
std::string natural_key(std::string_view name);

// The first few names, for a message: "a, b, c and 9 more".
std::string some_of(std::span<const std::string> names, std::size_t most = 3);

}  // namespace signet::io
