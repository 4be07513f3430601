#include "tasks/training/earlier_run.hpp"

#include <ranges>

#include "io/content_hash.hpp"
#include "io/file.hpp"
#include "io/listing.hpp"
#include "tasks/training/run_folder.hpp"

namespace signet::tasks {
namespace {

namespace fs = std::filesystem;

std::string place_of(const fs::path& path, io::Span span) { return to_string(io::real_path(path), span); }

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
    add_sample(place_of(row.cells[0], span), row.cells[1]);
  }
  for (const char* table : {RunFolder::kFingerprints, RunFolder::kInherited}) {
    if (fs::exists(folder / table)) read(folder / table);
  }
}

void EarlierRun::add_sample(const std::string& key, const std::string& part) {
  io::Part& known = parts_[key];
  if (known != io::Part::kTrain) known = io::part_named(part);
}

io::Part EarlierRun::part_of(const io::Sample& sample) const {
  if (parts_.empty()) return io::Part::kUnassigned;
  std::string& content = contents_[sample.path];
  if (content.empty()) content = io::hash_content(sample.path).text();
  auto found = parts_.find(to_string(content, sample.span));
  if (found == parts_.end()) found = parts_.find(place_of(sample.path, sample.span));
  return found == parts_.end() ? io::Part::kUnassigned : found->second;
}

void EarlierRun::write(const fs::path& path, std::span<const io::Sample> samples,
                       std::span<const Fingerprint> fingerprints) const {
  std::map<std::string, io::Part> parts = parts_;
  for (const auto& [sample, fingerprint] : std::views::zip(samples, fingerprints)) {
    const auto found = parts_.find(place_of(sample.path, sample.span));
    if (found != parts_.end()) parts.try_emplace(fingerprint.bytes, found->second);
  }
  std::string text = io::csv_row({"sample", "split"});
  for (const auto& [key, part] : parts) text += io::csv_row({key, std::string(io::name_of(part))});
  io::write_file(path, text);
}

// The fingerprints of an older Signet lack the column.
void EarlierRun::read(const fs::path& path) {
  for (const io::CsvRow& row : io::read_csv(path, {"split"}, {"sample"})) {
    if (!row.cells[1].empty()) add_sample(row.cells[1], row.cells[0]);
  }
}

}  // namespace signet::tasks
