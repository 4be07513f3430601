#include "tasks/pages/page.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "io/encode.hpp"

namespace signet::tasks {
namespace {

struct EmbeddedFile {
  std::string_view name, text;
};

constexpr EmbeddedFile kFiles[] = {
#include "page_files.inc"
};

std::string_view embedded(std::string_view name) {
  for (const EmbeddedFile& file : kFiles) {
    if (file.name == name) return file.text;
  }
  throw std::logic_error(fmt::format("tasks/pages has no file {}", name));
}

void replace_first(std::string& text, std::string_view from, std::string_view to) {
  const std::size_t at = text.find(from);
  if (at != std::string::npos) text.replace(at, from.size(), to);
}

void inline_files(std::string& page) {
  for (const auto& [name, text] : kFiles) {
    replace_first(page, fmt::format(R"(<script src="{}"></script>)", name), fmt::format("<script>\n{}</script>", text));
    replace_first(page, fmt::format(R"(<link rel="stylesheet" href="{}">)", name),
                  fmt::format("<style>\n{}</style>", text));
  }
}

// Only "</script" and "<!--" mean anything inside a script element, and JSON has '<' only in strings.
std::string safe_in_script(std::string_view json) {
  std::string safe;
  safe.reserve(json.size());
  for (const char c : json) {
    if (c == '<') {
      safe += "\\u003c";
    } else {
      safe += c;
    }
  }
  return safe;
}

}  // namespace

std::string make_page(std::string_view name, std::string_view json, Requests requests) {
  std::string page(embedded("frame.html"));
  replace_first(page, "{{sources}}",
                requests == Requests::kNone ? "img-src data:" : "img-src data: blob: 'self'; connect-src 'self'");
  replace_first(page, "{{body}}", embedded(fmt::format("{}.html", name)));
  inline_files(page);
  replace_first(page, "{{data}}", safe_in_script(json));  // last, so that nothing in it is taken for a tag
  return page;
}

std::string jpeg_url(const io::Photo& photo) {
  constexpr int kQuality = 85;
  return "data:image/jpeg;base64," + io::encode_base64(io::encode_jpeg(photo.width, photo.height, photo.rgb, kQuality));
}

std::string png_url(const io::Photo& photo) {
  return "data:image/png;base64," + io::encode_base64(io::encode_png(photo));
}

}  // namespace signet::tasks
