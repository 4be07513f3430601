// Shell completion. The scripts in completions/ ask the program, which answers from the definitions of its flags.
#pragma once

#include <CLI/App.hpp>
#include <span>

namespace signet::cli {

// `words` follow the program's name. Prints what the last of them could become, each with a tab and its description.
// Where it would be the name of a file, nothing is printed.
void print_completions(const CLI::App& program, std::span<char* const> words);

}  // namespace signet::cli
