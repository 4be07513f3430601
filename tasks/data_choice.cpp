#include "tasks/data_choice.hpp"

#include "io/selection.hpp"

namespace signet::tasks {

io::DataSet index_chosen(const DataChoice& choice) {
  io::DataSet data = io::index_data(choice.sources);
  if (!choice.classes.empty()) io::keep_classes(data, choice.classes);
  if (!choice.signer_pattern.empty()) io::find_signers(data, choice.signer_pattern);
  io::check_labels(data);
  return data;
}

std::vector<std::filesystem::path> paths_of(const io::DataSet& data) {
  std::vector<std::filesystem::path> paths;
  paths.reserve(data.samples.size());
  for (const io::Sample& sample : data.samples) paths.push_back(sample.path);
  return paths;
}

}  // namespace signet::tasks
