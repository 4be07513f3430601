// The flags of the verbs that write a page.
#pragma once

#include <CLI/CLI.hpp>
#include <filesystem>
#include <string>

#include "cli/outputs.hpp"
#include "io/names.hpp"

namespace signet::cli {

// A slip is refused before any work, and cannot put a page in the place of a model or a table.
inline CLI::Option* add_page_flag(CLI::App& verb, const char* name, std::string& page, const char* help) {
  const auto fault = [](const std::string& text) -> std::string {
    const std::filesystem::path path = text;
    if (io::name_key(path.extension().native()) != ".html") return "the page's name must end in .html";
    if (path.has_parent_path() && !is_directory(path.parent_path()))
      return path.parent_path().string() + " is no folder";
    return why_not_writable(text);
  };
  return verb.add_option(name, page, help)->check(fault)->type_name("PAGE.html");
}

inline void add_pictures_flag(CLI::App& verb, bool& pictures) {
  verb.add_flag_callback(
      "--no-pictures", [&pictures] { pictures = false; }, "Keep people's pictures out of the report");
}

}  // namespace signet::cli
