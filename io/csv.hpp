// CSV files, as spreadsheets save them and as they can safely open them.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

namespace signet::io {

inline constexpr std::size_t kMaxCsvBytes = std::size_t{1} << 30;

struct CsvRow {
  std::size_t line = 0;            // on which the row starts, from 1
  std::vector<std::string> cells;  // the required columns, then the optional ones; empty where one is absent
};

// Reads the named columns, which are given in lower case, and ignores the rest. The header is the first line that
// names all required columns, and its separator is the file's. Lines above it and blank rows are skipped.
std::vector<CsvRow> read_csv(const std::filesystem::path& path, const std::vector<std::string>& required,
                             const std::vector<std::string>& optional = {});

// The names of all its columns, in lower case.
std::vector<std::string> csv_columns(const std::filesystem::path& path, const std::vector<std::string>& required);

// One row, with its line end. Text that a spreadsheet would run as a formula gets an apostrophe in front, which
// read_csv takes off again. Numbers are left as they are.
std::string csv_row(const std::vector<std::string>& cells);

}  // namespace signet::io
