// Self-contained HTML pages. The .html, .css and .js files of this folder are built into the program.
//
// NAME.html is the body of a page. The scripts and style sheets that it names, each written exactly as
//     <script src="FILE.js"></script>        <link rel="stylesheet" href="FILE.css">
// are put in place of those tags. frame.html goes around it, and brings common.css, common.js and the data.
#pragma once

#include <string>
#include <string_view>

#include "io/photo.hpp"

namespace signet::tasks {

// What the browser lets a page ask for.
enum class Requests { kNone, kOwnServer };

// `json` is any JSON text; the page's scripts find it, parsed, as `data`. They can show it only as text, since the
// page's policy has the browser refuse innerHTML and its like.
std::string make_page(std::string_view name, std::string_view json, Requests requests = Requests::kNone);

// For an nlohmann::json or ordered_json. Bytes that are not UTF-8, as a file's name may hold, become U+FFFD.
template <class Json>
std::string json_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Pictures for an <img>, as data URLs. JPEG is small and PNG exact.
std::string jpeg_url(const io::Photo& photo);
std::string png_url(const io::Photo& photo);

}  // namespace signet::tasks
