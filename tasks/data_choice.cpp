#include "tasks/data_choice.hpp"

#include <set>

#include "io/names.hpp"
#include "io/selection.hpp"

namespace signet::tasks {

io::DataSet index_unchecked(const DataChoice& choice, io::Medium medium) {
  io::DataSet data = io::index_data(choice.sources, medium);
  if (!choice.classes.empty()) {
    io::keep_classes(data, choice.classes);
    std::set<std::string> kept;
    for (const std::string& name : data.classes) kept.insert(io::name_key(name));
    std::erase_if(data.absent, [&](const io::Absentee& one) { return !kept.contains(io::name_key(one.label)); });
  }
  if (!choice.signer_pattern.empty()) io::find_signers(data, choice.signer_pattern);
  return data;
}

io::DataSet index_chosen(const DataChoice& choice, io::Medium medium) {
  io::DataSet data = index_unchecked(choice, medium);
  io::check_labels(data);
  return data;
}

}  // namespace signet::tasks
