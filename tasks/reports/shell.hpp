#pragma once

#include <span>
#include <string>

namespace signet::tasks {

// A line for bash or zsh that runs these words in the present folder.
std::string shell_command(std::span<const std::string> words);

}  // namespace signet::tasks
