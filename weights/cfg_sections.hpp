// The grammar of a Darknet .cfg: sections of keys and values. Errors are std::runtime_error, and name the line.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace signet::weights {

// It notes which keys are read, so that those which nobody understood can be refused.
class CfgSection {
 public:
  CfgSection(std::string name, int line) : name_(std::move(name)), line_(line) {}

  const std::string& name() const { return name_; }
  int line() const { return line_; }

  // As in Darknet, the first of a repeated key counts.
  void add(const std::string& key, const std::string& value, int line) { entries_.try_emplace(key, value, line); }
  bool has(const std::string& key) const { return entries_.contains(key); }

  // A list with commas, which is empty if the key is absent.
  std::vector<float> numbers(const std::string& key, float least, float most);
  std::vector<int> integers(const std::string& key, int least, int most);
  float number(const std::string& key, float absent, float least, float most);
  int integer(const std::string& key, int absent, int least, int most);
  // The value's position among the names.
  int choice(const std::string& key, int absent, std::span<const char* const> names);

  // For a key whose other values would change the result in a way that Signet lacks.
  void allow_only(const std::string& key, float value);
  // `keys` has a space between each two.
  void ignore(std::string_view keys);
  void refuse_unread_keys() const;

  // About the key's line if it is there, and else about the section's.
  [[noreturn]] void refuse(const std::string& key, const std::string& cause) const;

 private:
  struct Entry {
    Entry(std::string text, int at) : value(std::move(text)), line(at) {}

    std::string value;
    int line;
    bool read = false;
  };

  // Null if it is absent.
  const std::string* take(const std::string& key);

  std::string name_;
  int line_;
  std::map<std::string, Entry> entries_;
};

// Names, keys and values come in lower case, and without any white space.
std::vector<CfgSection> split_cfg(std::string_view text);

}  // namespace signet::weights
