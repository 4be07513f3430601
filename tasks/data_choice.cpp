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

}  // namespace signet::tasks
