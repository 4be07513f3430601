#include "tasks/training/earlier_run.hpp"

#include <algorithm>
#include <ranges>

#include "io/content_hash.hpp"
#include "io/file.hpp"
#include "io/lines.hpp"
#include "io/listing.hpp"
#include "tasks/training/run_folder.hpp"

namespace signet::tasks {
namespace {

namespace fs = std::filesystem;

using Parts = std::map<std::string, io::Part>;

// Each stretch of `file`, a hash or a real path, that has a part. Its key is as io::to_string writes it.
std::vector<std::pair<io::Span, io::Part>> stretches_of(const std::string& file, const Parts& parts) {
  std::vector<std::pair<io::Span, io::Part>> stretches;
  if (parts.contains(file)) stretches.emplace_back(io::Span{}, parts.at(file));
  for (const auto& [key, part] :
       std::ranges::subrange(parts.lower_bound(file + " ("), parts.lower_bound(file + " )"))) {
    std::vector<double> times;
    for (const std::string_view word : io::split(std::string_view(key).substr(file.size()), " (")) {
      if (const std::optional<double> time = io::to_number(word)) times.push_back(*time);
    }
    times.resize(2, io::Span{}.end);
    if (const io::Span span{times[0], times[1]}; to_string(file, span) == key) stretches.emplace_back(span, part);
  }
  return stretches;
}

// Training, if any of it was trained on.
io::Part part_within(const std::string& file, io::Span span, const Parts& parts) {
  io::Part found = io::Part::kUnassigned;
  for (const auto& [known, part] : stretches_of(file, parts)) {
    if (known.end <= span.start || span.end <= known.start) continue;
    if (part == io::Part::kTrain) return part;
    found = std::max(found, part);
  }
  return found;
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
  io::Part& known = parts_[key];
  if (known != io::Part::kTrain) known = io::part_named(part);
}

io::Part EarlierRun::part_of(const io::Sample& sample) const {
  if (parts_.empty()) return io::Part::kUnassigned;
  std::string& content = contents_[sample.path];
  if (content.empty()) content = io::hash_content(sample.path).text();
  const io::Part part = part_within(content, sample.span, parts_);
  return part != io::Part::kUnassigned ? part : part_within(io::real_path(sample.path), sample.span, parts_);
}

void EarlierRun::write(const fs::path& path, std::span<const io::Sample> samples,
                       std::span<const Fingerprint> fingerprints) const {
  Parts parts = parts_;
  for (const auto& [sample, fingerprint] : std::views::zip(samples, fingerprints)) {
    const std::string content = fingerprint.bytes.substr(0, fingerprint.bytes.find(' '));
    for (const auto& [span, part] : stretches_of(io::real_path(sample.path), parts_)) {
      parts.try_emplace(to_string(content, span), part);
    }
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
