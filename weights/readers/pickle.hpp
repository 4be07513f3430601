// Python's pickle format, read as data. A pickle is a program for a stack machine that can import and call anything;
// here a call is only noted down, and a name that is not on the allow-list stops the reading.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "weights/readers/cursor.hpp"

namespace signet::weights {

struct Pickled {
  enum class Kind : std::uint8_t {
    kNone,
    kInteger,
    kText,        // or bytes
    kSequence,    // a tuple, list or set
    kDictionary,  // whose items are key, value, key, value and so on
    kName,        // `text` is "module.name"
    kCall,        // of the name in `text`, with the items as its arguments
    kPersistent,  // something that is stored outside the pickle; the items identify it
    kOther,       // a float, or an integer of more than 64 bits
  };

  Kind kind = Kind::kNone;
  std::size_t offset = 0;  // of the instruction that made it
  std::int64_t integer = 0;
  std::string_view text;
  std::vector<Pickled*> items;  // which may be shared, and may lead back here
  Pickled* state = nullptr;     // what __setstate__ would be given

  // Each throws, naming the offset, unless this is of that kind.
  std::int64_t as_integer() const;
  std::string_view as_text() const;
  const Pickled& at(std::size_t index) const;
};

// Owns the values of one pickle. Their text lies in the cursor's bytes.
class Pickle {
 public:
  // Leaves the cursor after the pickle's end.
  Pickle(Cursor& cursor, bool (*is_allowed)(std::string_view name));
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const Pickled& root() const { return *root_; }
  const std::deque<Pickled>& values() const { return values_; }

 private:
  class Machine;

  std::deque<Pickled> values_;
  std::deque<std::string> names_;
  const Pickled* root_ = nullptr;
};

}  // namespace signet::weights
