// Files that list a data set's samples: CSV tables, ChaLearn's lists and WLASL's index. docs/data.md describes them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "io/csv.hpp"
#include "io/data_set.hpp"

namespace signet::io {

struct Listed {
  std::filesystem::path path;  // empty for a video that the set is known to lack
  std::string label, signer;
  Part part = Part::kUnassigned;
  Span span;
  std::size_t line = 0;       // if the file has lines
  std::string rival_folders;  // as in Sample
};

// The content decides which kind of list it is. Throws FileError.
std::vector<Listed> read_listing(const std::filesystem::path& path, Medium medium, std::vector<std::string>& notes);

// The files in `folder` that pass for lists of ChaLearn or indexes of WLASL, sorted, each with its samples.
std::vector<std::pair<std::filesystem::path, std::vector<Listed>>> published_lists_in(
    const std::filesystem::path& folder);

// Either of WLASL's two forms of JSON.
std::vector<Listed> read_wlasl_index(const std::filesystem::path& path, std::vector<std::string>& notes);

// The span of each row, whose last two cells are a start and an end.
std::vector<Span> spans_of(const std::filesystem::path& table, const std::vector<CsvRow>& rows);

// If `folder` has Schorr's class.csv, gives the samples the names that it has for their labels, and leaves out the
// rest.
void follow_class_table(const std::filesystem::path& folder, std::vector<Listed>& samples,
                        std::vector<std::string>& notes);

}  // namespace signet::io
