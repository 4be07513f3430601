#include "tasks/earlier_run.hpp"

#include "io/csv.hpp"
#include "tasks/run_folder.hpp"

namespace signet::tasks {

namespace fs = std::filesystem;

EarlierRun::EarlierRun(const fs::path& model_file) {
  const fs::path split = model_file.parent_path() / RunFolder::kSplit;
  const bool from_run =
      model_file.filename() == RunFolder::kLastModel || model_file.filename() == RunFolder::kBestModel;
  if (!from_run || !fs::exists(split)) return;
  for (const io::CsvRow& row : io::read_csv(split, {"path", "split"})) {
    parts_[fs::weakly_canonical(row.cells[0])] = io::part_named(row.cells[1]);
  }
}

io::Part EarlierRun::part_of(const fs::path& photo) const {
  const auto found = parts_.empty() ? parts_.end() : parts_.find(fs::weakly_canonical(photo));
  return found == parts_.end() ? io::Part::kUnassigned : found->second;
}

}  // namespace signet::tasks
