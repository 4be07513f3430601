#include "io/csv.hpp"

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "io/file.hpp"
#include "io/names.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;
using Cells = std::vector<std::string>;

constexpr std::size_t kMaxLinesAboveHeader = 100;
constexpr std::size_t kMaxRowBytes = 1 << 20;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool is_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() && std::isfinite(value);
}

// Text that only looks guarded already is guarded too, so that taking one apostrophe off is always right.
bool needs_guard(std::string_view text) {
  const std::size_t first = text.find_first_not_of("' \t\r\n");
  return first != std::string_view::npos && std::string_view("=+-@").contains(text[first]) && !is_number(text);
}

std::string unguarded(const std::string& cell) {
  return cell.starts_with('\'') && needs_guard(cell.substr(1)) ? cell.substr(1) : cell;
}

// Takes the next line off `text`, and returns it without its end, which is LF, CRLF or CR.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

// libcsv, fed a line at a time so that errors can name theirs. A quoted cell may span lines.
class RowParser {
 public:
  enum class State { kComplete, kInQuotes, kMalformed };

  explicit RowParser(char separator) {
    csv_init(&parser_, CSV_STRICT | CSV_REPALL_NL);  // fails only for a null parser
    csv_set_delim(&parser_, separator);
  }
  RowParser(const RowParser&) = delete;
  RowParser& operator=(const RowParser&) = delete;
  ~RowParser() { csv_free(&parser_); }

  State feed(std::string_view line) {
    state_ = State::kInQuotes;
    for (const std::string_view bytes : {line, std::string_view("\n")}) {
      if (csv_parse(&parser_, bytes.data(), bytes.size(), on_cell, on_row, this) != bytes.size()) {
        return State::kMalformed;
      }
    }
    return state_;
  }

  Cells take_cells() { return std::exchange(cells_, {}); }

 private:
  static void on_cell(void* text, std::size_t size, void* self) {
    static_cast<RowParser*>(self)->cells_.emplace_back(std::string_view(static_cast<const char*>(text), size));
  }
  static void on_row(int /*line_end*/, void* self) { static_cast<RowParser*>(self)->state_ = State::kComplete; }

  csv_parser parser_{};
  State state_ = State::kComplete;
  Cells cells_;
};

struct Header {
  char separator = ',';
  Cells names;  // as name_key gives them
};

class CsvReader {
 public:
  CsvReader(const fs::path& path, std::string_view text) : path_(path), rest_(text) {
    if (rest_.starts_with(kByteOrderMark)) rest_.remove_prefix(kByteOrderMark.size());
  }

  Header find_header(const Cells& required) {
    std::string_view separators = ",;\t|";
    while (!rest_.empty() && line_ < kMaxLinesAboveHeader) {
      const std::string_view line = next_line();
      if (line.size() == 5 && line.starts_with("sep=")) separators = line.substr(4);  // Excel's way to name it
      for (const char separator : separators) {
        RowParser parser(separator);
        if (parser.feed(line) != RowParser::State::kComplete) continue;
        Cells names = parser.take_cells();
        for (std::string& name : names) name = name_key(name);
        const auto is_named = [&](const std::string& column) { return std::ranges::contains(names, column); };
        if (std::ranges::all_of(required, is_named)) return {separator, names};
      }
    }
    throw FileError(path_, fmt::format("has no header line that names the columns {}", fmt::join(required, " and ")));
  }

  CsvRow next_row(RowParser& parser) {
    const std::size_t first_line = line_ + 1;
    const std::size_t bytes_before = rest_.size();
    RowParser::State state{};
    do {
      state = parser.feed(next_line());
    } while (state == RowParser::State::kInQuotes && !rest_.empty() && bytes_before - rest_.size() < kMaxRowBytes);
    if (state == RowParser::State::kComplete) return {first_line, parser.take_cells()};
    throw FileError(path_, first_line, R"(a quotation mark is misplaced or never closed: write a"b as "a""b")");
  }

  bool at_end() const { return rest_.empty(); }
  std::size_t line() const { return line_; }

 private:
  std::string_view next_line() {
    const std::string_view line = take_line(rest_);
    ++line_;
    if (line.size() > kMaxRowBytes) throw FileError(path_, line_, fmt::format("is over {} bytes long", kMaxRowBytes));
    return line;
  }

  const fs::path& path_;
  std::string_view rest_;
  std::size_t line_ = 0;
};

// Files that were joined end to end repeat it.
bool repeats_header(const Cells& cells, const Header& header) {
  return std::ranges::equal(cells, header.names, {}, name_key);
}

void drop_blanks_at_end(Cells& cells) {
  while (!cells.empty() && trimmed(cells.back()).empty()) cells.pop_back();
}

std::string read_text(const fs::path& path) {
  std::string text = read_file(path, kMaxCsvBytes);
  if (text.contains('\0')) throw FileError(path, "is not UTF-8 text: save it as \"CSV UTF-8\"");
  return text;
}

}  // namespace

Cells csv_columns(const fs::path& path, const Cells& required) {
  const std::string text = read_text(path);
  return CsvReader(path, text).find_header(required).names;
}

std::vector<CsvRow> read_csv(const fs::path& path, const Cells& required, const Cells& optional) {
  const std::string text = read_text(path);
  CsvReader reader(path, text);
  Header header = reader.find_header(required);
  const std::size_t width = header.names.size();
  drop_blanks_at_end(header.names);

  std::vector<std::size_t> columns;
  for (const Cells* names : {&required, &optional}) {
    for (const std::string& name : *names) {
      if (std::ranges::count(header.names, name) > 1) {
        throw FileError(path, reader.line(), fmt::format("two columns are named {}", name));
      }
      const auto found = std::ranges::find(header.names, name);
      columns.push_back(found == header.names.end() ? width : found - header.names.begin());
    }
  }

  std::vector<CsvRow> rows;
  RowParser parser(header.separator);
  while (!reader.at_end()) {
    auto [line, cells] = reader.next_row(parser);
    drop_blanks_at_end(cells);
    if (cells.empty() || repeats_header(cells, header)) continue;
    if (cells.size() > width) {
      throw FileError(path, line,
                      fmt::format("has {} cells but the header has {}: put a cell that holds '{}' in quotation marks",
                                  cells.size(), width, header.separator));
    }
    CsvRow& row = rows.emplace_back(CsvRow{line});
    for (const std::size_t column : columns) row.cells.push_back(column < cells.size() ? unguarded(cells[column]) : "");
  }
  return rows;
}

std::string csv_row(const Cells& cells) {
  Cells written;
  for (const std::string& cell : cells) {
    const std::string text = needs_guard(cell) ? fmt::format("'{}", cell) : cell;
    if (text.find_first_of(",;\t\"\r\n") == std::string::npos && trimmed(text) == text) {
      written.push_back(text);
    } else {
      std::string& quoted = written.emplace_back(csv_write(nullptr, 0, text.data(), text.size()), '\0');
      csv_write(quoted.data(), quoted.size(), text.data(), text.size());
    }
  }
  return fmt::format("{}\n", fmt::join(written, ","));
}

}  // namespace signet::io
