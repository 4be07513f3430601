#include "tasks/training/earlier_run.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "io/content_hash.hpp"
#include "io/file.hpp"
#include "io/lines.hpp"
#include "io/listing.hpp"
#include "tasks/training/run_folder.hpp"

namespace signet::tasks {
namespace {

namespace fs = std::filesystem;

// The inverse of io::to_string: a file's hash or real path, and a stretch of it.
std::pair<std::string, io::Span> file_and_span(const std::string& key) {
  const std::string file = key.substr(0, key.rfind(" ("));
  std::vector<double> times;
  for (const std::string_view word : io::split(std::string_view(key).substr(file.size()), " (")) {
    if (const std::optional<double> time = io::to_number(word)) times.push_back(*time);
  }
  times.resize(2, io::Span{}.end);
  const io::Span span{times[0], times[1]};
  if (to_string(file, span) == key) return {file, span};
  return {key, {}};
}

}  // namespace

// A link may lead into a run folder, or out of one.
void EarlierRun::add(const fs::path& model_file) {
  for (const fs::path& file : {io::real_path(model_file), model_file}) {
    const bool from_run = file.filename() == RunFolder::kLastModel || file.filename() == RunFolder::kBestModel;
    if (from_run && fs::exists(file.parent_path() / RunFolder::kSplit)) return add_folder(file.parent_path());
  }
}

void EarlierRun::add_folder(const fs::path& folder) {
  const fs::path split = folder / RunFolder::kSplit;
  const std::vector<io::CsvRow> rows = io::read_csv(split, {"path", "split"}, {"start", "end"});
  for (const auto& [row, span] : std::views::zip(rows, io::spans_of(split, rows))) {
    add_sample(to_string(io::real_path(row.cells[0]), span), row.cells[1]);
  }
  for (const char* table : {RunFolder::kFingerprints, RunFolder::kInherited}) {
    if (fs::exists(folder / table)) read(folder / table);
  }
}

void EarlierRun::add_sample(const std::string& key, const std::string& part) {
  const auto [file, span] = file_and_span(key);
  stretches_[file].push_back({span, io::part_named(part)});
}

// Training, if any of it was trained on.
io::Part EarlierRun::part_within(const std::string& file, io::Span span) const {
  io::Part found = io::Part::kUnassigned;
  const auto stretches = stretches_.find(file);
  if (stretches == stretches_.end()) return found;
  for (const auto& [known, part] : stretches->second) {
    if (known.end <= span.start || span.end <= known.start) continue;
    if (part == io::Part::kTrain) return part;
    found = std::max(found, part);
  }
  return found;
}

io::Part EarlierRun::part_of(const io::Sample& sample) const {
  if (stretches_.empty()) return io::Part::kUnassigned;
  std::string& content = contents_[sample.path];
  if (content.empty()) content = io::hash_content(sample.path).text();
  const io::Part part = part_within(content, sample.span);
  return part != io::Part::kUnassigned ? part : part_within(io::real_path(sample.path), sample.span);
}

void EarlierRun::write(const fs::path& path, std::span<const io::Sample> samples,
                       std::span<const Fingerprint> fingerprints) const {
  auto files = stretches_;
  for (const auto& [sample, fingerprint] : std::views::zip(samples, fingerprints)) {
    const auto by_path = stretches_.find(io::real_path(sample.path));
    if (by_path != stretches_.end()) files.try_emplace(file_and_span(fingerprint.bytes).first, by_path->second);
  }
  std::set<std::string> rows;  // a chain of runs would else repeat them
  for (const auto& [file, stretches] : files) {
    for (const auto& [span, part] : stretches) {
      rows.insert(io::csv_row({to_string(file, span), std::string(io::name_of(part))}));
    }
  }
  std::string text = io::csv_row({"sample", "split"});
  for (const std::string& row : rows) text += row;
  io::write_file(path, text);
}

void EarlierRun::read(const fs::path& path) {
  for (const io::CsvRow& row : io::read_csv(path, {"sample", "split"})) add_sample(row.cells[0], row.cells[1]);
}

}  // namespace signet::tasks
