#include "io/listing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <map>
#include <set>

#include "io/file.hpp"
#include "io/lines.hpp"
#include "io/names.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;

// A backslash is Windows' separator, unless a file really has one in its name.
fs::path resolve(const fs::path& list, std::size_t line, std::string name) {
  if (name.size() > PATH_MAX) throw FileError(list, line, "has a path that is too long");
  std::error_code ignored;
  if (name.contains('\\') && !fs::exists(list.parent_path() / name, ignored)) std::ranges::replace(name, '\\', '/');
  while (name.size() > 1 && name.ends_with('/')) name.pop_back();  // a folder of frames keeps its name
  return list.parent_path() / name;
}

std::string start_of(const fs::path& path) {
  InputFile file(path);
  std::string start(std::min<std::size_t>(file.size(), 4096), ' ');
  file.read(start.data(), start.size());
  return start;
}

// "62.5", "1:02.5" or "0:01:02.5", with a point or a comma.
std::optional<double> to_seconds(std::string text) {
  std::ranges::replace(text, ',', '.');
  const std::vector<std::string_view> fields = split(text, ":");
  if (fields.size() > 3 || std::ssize(fields) != std::ranges::count(text, ':') + 1) return std::nullopt;
  double seconds = 0;
  for (const std::string_view field : fields) {
    const std::optional<double> number = to_number(field);
    if (!number || field.starts_with('-') || (field.data() != text.data() && *number >= 60)) return std::nullopt;
    seconds = 60 * seconds + *number;
  }
  return seconds;
}

// As "1,250" may, which is either a little over a second or some twenty minutes.
bool may_group_thousands(std::string_view text) {
  const std::size_t comma = text.find(',');
  return comma >= 1 && comma <= 3 && text.size() == comma + 4 && text.front() != '0';
}

// The column that is named by this word, as "signer", "Signer ID" and "signer_name" are, or nothing.
std::string column_for(std::string_view word, const std::vector<std::string>& columns) {
  for (const char* ending : {"", "id", "number", "num", "no", "name"}) {
    for (const std::string& column : columns) {
      std::string letters = column;
      std::erase_if(letters, [](char letter) { return std::string_view(" _-.#").contains(letter); });
      if (letters == std::string(word) + ending) return column;
    }
  }
  return "";
}

std::string signer_column(const fs::path& path, std::vector<std::string>& notes) {
  const std::vector<std::string> columns = csv_columns(path, {"path", "label"});
  if (std::string column = column_for("signer", columns); !column.empty()) return column;
  std::vector<std::string> found;
  for (const char* word : {"subject", "participant", "person", "performer", "actor", "speaker", "user"}) {
    if (std::string column = column_for(word, columns); !column.empty()) found.push_back(std::move(column));
  }
  if (found.empty()) return "signer";
  if (found.size() > 1) {
    throw FileError(path, fmt::format("has several columns that may say who signs ({}): name the right one 'signer'",
                                      some_of(found)));
  }
  notes.push_back(fmt::format("The signers are taken from the column '{}' of {}", found[0], path.native()));
  return found[0];
}

std::vector<Listed> read_table(const fs::path& path, Medium medium, std::vector<std::string>& notes) {
  const std::vector<CsvRow> rows =
      read_csv(path, {"path", "label"}, {signer_column(path, notes), "split", "start", "end"});
  if (rows.empty()) throw FileError(path, "has no rows under its header");
  const std::vector<Span> spans = medium == Medium::kClips ? spans_of(path, rows) : std::vector<Span>(rows.size());
  std::vector<Listed> samples;
  for (const auto& [line, cells] : rows) {
    const std::string& file = cells[0];
    const std::string_view label = trimmed(cells[1]), signer = trimmed(cells[2]), split = trimmed(cells[3]);
    const Part part = part_named(split);
    if (file.empty()) throw FileError(path, line, "has no path");
    fs::path resolved = resolve(path, line, file);
    if (label.empty()) throw FileError(path, line, fmt::format("has no label for '{}'", file));
    if (!is_utf8(label) || !is_utf8(signer)) throw FileError(path, line, "is not UTF-8: save it as \"CSV UTF-8\"");
    if (part == Part::kUnassigned && !split.empty()) {
      throw FileError(path, line, fmt::format("the split '{}' is none of train, val and test", split));
    }
    samples.push_back(
        {std::move(resolved), std::string(label), std::string(signer), part, spans[samples.size()], line});
  }
  return samples;
}

// Its first line names two videos, where a table's has a title or the columns.
bool is_chalearn_list(std::string_view start) {
  Lines lines(start);
  if (!lines.next()) return false;
  const std::vector<std::string_view> fields = split(lines.text(), " \t");
  return fields.size() >= 2 && name_key(fields[0]).ends_with(".avi") && name_key(fields[1]).ends_with(".avi");
}

// A class is named as Schorr names its folder, so that a model of either layout scores on the other.
std::vector<Listed> read_chalearn_list(const fs::path& path) {
  const std::string text = read_file(path, kMaxCsvBytes);
  std::vector<Listed> samples;
  for (Lines lines(text); lines.next();) {
    const std::vector<std::string_view> fields = split(lines.text(), " \t");
    if (fields.size() != 3 || !is_whole_number(fields[2])) {
      lines.refuse("is not a colour video, a depth video and the number of their class");
    }
    const std::string_view number = fields[2].substr(std::min(fields[2].find_first_not_of('0'), fields[2].size()));
    samples.push_back({.path = resolve(path, lines.number(), std::string(fields[0])),
                       .label = fmt::format("c{:0>3}", number),
                       .line = static_cast<std::size_t>(lines.number())});
  }
  return samples;
}

// The short names, unless two classes share one.
std::map<std::string, std::string> read_class_table(const fs::path& path) {
  const std::vector<CsvRow> rows = read_csv(path, {"sclass"}, {"sdetail", "slong"});
  const auto tells_apart = [&](std::size_t column) {
    std::set<std::string> names{""};
    return std::ranges::all_of(rows, [&](const CsvRow& row) {
      return is_utf8(row.cells[column]) && names.insert(name_key(row.cells[column])).second;
    });
  };
  const std::size_t column = tells_apart(1) ? 1 : tells_apart(2) ? 2 : 0;
  std::map<std::string, std::string> names;
  for (const CsvRow& row : rows) names[name_key(row.cells[0])] = row.cells[column];
  return names;
}

}  // namespace

std::vector<Listed> read_listing(const fs::path& path, Medium medium, std::vector<std::string>& notes) {
  const std::string extension = name_key(path.extension().native()), start = start_of(path);
  const bool is_binary = start.contains('\0');
  // A table in the wrong encoding has zero bytes too, but read_csv has better advice for that.
  if (is_binary && extension != ".csv" && extension != ".tsv" && extension != ".txt") {
    throw FileError(path, "is neither a folder nor a CSV file: name the folder that holds the class folders");
  }
  return naming_the_file(path, [&] {
    if (medium == Medium::kPhotos || is_binary) return read_table(path, medium, notes);
    if (extension == ".json") return read_wlasl_index(path, notes);
    if (!is_chalearn_list(start)) return read_table(path, medium, notes);
    std::vector<Listed> samples = read_chalearn_list(path);
    follow_class_table(path.parent_path(), samples, notes);
    return samples;
  });
}

std::vector<std::pair<fs::path, std::vector<Listed>>> published_lists_in(const fs::path& folder) {
  std::vector<std::pair<fs::path, std::vector<Listed>>> lists;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = name_key(entry.path().filename().native());
    const bool is_index = name.ends_with(".json") && (name.starts_with("wlasl") || name.starts_with("nslt"));
    try {
      if (!is_index && !(name.ends_with(".txt") && is_chalearn_list(start_of(entry)))) continue;
      std::vector<std::string> notes;
      lists.emplace_back(entry.path(), read_listing(entry, Medium::kClips, notes));
    } catch (const std::runtime_error&) {
      continue;  // such as a list of the test part, which has no classes
    }
  }
  std::ranges::sort(lists, {}, [](const auto& list) { return list.first; });
  return lists;
}

std::vector<Span> spans_of(const fs::path& table, const std::vector<CsvRow>& rows) {
  const auto cell = [](const CsvRow& row, int from_end) { return trimmed(*(row.cells.end() - from_end)); };
  const auto shows_decimal_comma = [&](const CsvRow& row) {
    return std::ranges::any_of(std::array{cell(row, 1), cell(row, 2)},
                               [](std::string_view text) { return text.contains(',') && !may_group_thousands(text); });
  };
  const bool has_decimal_commas = std::ranges::any_of(rows, shows_decimal_comma);

  std::vector<Span> spans;
  for (const CsvRow& row : rows) {
    const auto time = [&](const char* name, std::string_view text, double if_empty) {
      const std::optional<double> seconds = text.empty() ? if_empty : to_seconds(std::string(text));
      if (seconds && (has_decimal_commas || !may_group_thousands(text))) return *seconds;
      throw FileError(
          table, row.line,
          fmt::format("the {} {} is not plainly a time: write seconds as 62.5 or 1:02.5", name, excerpt(text)));
    };
    const Span span{time("start", cell(row, 2), Span{}.start), time("end", cell(row, 1), Span{}.end)};
    if (span.end <= span.start) {
      throw FileError(table, row.line,
                      fmt::format("ends at {} s, which is not after its start at {} s", span.end, span.start));
    }
    spans.push_back(span);
  }
  return spans;
}

void follow_class_table(const fs::path& folder, std::vector<Listed>& samples, std::vector<std::string>& notes) {
  const fs::path path = folder / "class.csv";
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored) || !start_of(path).contains("sClass")) return;
  const std::map<std::string, std::string> names = read_class_table(path);
  const auto unlisted =
      std::erase_if(samples, [&](const Listed& sample) { return !names.contains(name_key(sample.label)); });
  if (samples.empty()) throw FileError(path, "lists none of the classes of the data beside it");
  for (Listed& sample : samples) sample.label = names.at(name_key(sample.label));
  notes.push_back(fmt::format("The classes are named by {}{}", path.native(),
                              unlisted > 0 ? fmt::format(", which leaves out {} clips of others", unlisted) : ""));
}

}  // namespace signet::io
