// Plain text that people type: lines, fields and numbers.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace signet::io {

// Goes through the lines that are not blank. They may end as on Unix, Windows or an old Mac, and a byte order mark
// may come first.
class Lines {
 public:
  // Throws std::runtime_error for UTF-16, or anything else that is no text.
  explicit Lines(std::string_view text);

  // False at the end.
  bool next();
  // Without the space around it.
  std::string_view text() const { return line_; }
  // From 1.
  int number() const { return number_; }

  // Throws std::runtime_error: "line 3: 'its text' CAUSE".
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  std::string_view rest_, line_;
  int number_ = 0;
};

// What lies between runs of the `separators`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// Empty unless all of the text is one finite number, such as "-3", "+.5" or "4e-5".
std::optional<double> to_number(std::string_view text);

// For a message: in quotes, cut short, and with nothing that a terminal would obey.
std::string excerpt(std::string_view text);

}  // namespace signet::io
