#include "tasks/training_data.hpp"

#include <unordered_map>

#include "io/names.hpp"
#include "io/selection.hpp"

namespace signet::tasks {

TrainingData prepare_data(const TrainingJob& job, const Device& device, Observer& observer) {
  io::DataSet set = index_chosen(job.data);
  const std::vector<std::filesystem::path> files = paths_of(set);
  const std::size_t memory =
      job.photo_memory.value_or(device.is_gpu() ? device.free_bytes() / 4 : std::size_t{2} << 30);
  PhotoStore store(device, files, job.architecture.input, job.architecture.training.batch, memory);

  const std::vector<io::Problem> problems = store.read_all(observer);
  if (!problems.empty() && (!job.data.skip_bad || problems.size() == files.size())) throw UnreadablePhotos(problems);
  std::vector<std::size_t> unreadable;
  for (const auto& [index, message] : problems) {
    unreadable.push_back(index);
    set.notes.push_back("Skipped " + message);
  }
  io::drop_samples(set, unreadable);
  if (set.classes.size() < 2) {
    throw std::runtime_error("training needs at least two classes, and the data has only " + io::some_of(set.classes));
  }
  if (job.balance) io::balance(set, job.seed);
  std::string split = io::split(set, {job.split, job.val_signers, job.seed});

  std::unordered_map<std::string, int> position;
  for (int i = 0; i < std::ssize(files); ++i) position[files[i]] = i;
  TrainingData data{
      std::move(set), std::move(store), std::move(split), {}, {}, std::vector<std::int32_t>(files.size())};
  for (const io::Sample& sample : data.set.samples) {
    const int file = position.at(sample.path);
    data.labels[file] = sample.label;
    if (sample.part == io::Part::kTrain) data.train.push_back(file);
    if (sample.part == io::Part::kVal) data.val.push_back(file);
  }
  return data;
}

}  // namespace signet::tasks
