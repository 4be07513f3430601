#include "tasks/training_data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "io/names.hpp"
#include "io/selection.hpp"
#include "tasks/earlier_run.hpp"

namespace signet::tasks {

namespace {

using io::Part;

void drop_unreadable(io::DataSet& set, const std::vector<io::Problem>& problems, bool skip_bad) {
  if (!problems.empty() && (!skip_bad || problems.size() == set.samples.size())) throw UnreadablePhotos(problems);
  std::vector<std::size_t> unreadable;
  for (const auto& [index, message] : problems) {
    unreadable.push_back(index);
    set.notes.push_back("Skipped " + message);
  }
  io::drop_samples(set, unreadable);
}

// Going on from a run of our own keeps that run's split, unless another is asked for.
std::string balance_and_split(io::DataSet& set, const TrainingJob& job) {
  const EarlierRun earlier = job.weights ? EarlierRun(job.weights->path()) : EarlierRun();
  if (job.balance) io::balance(set, job.seed);
  for (io::Sample& sample : set.samples) {
    if (sample.part == Part::kUnassigned) sample.part = earlier.part_of(sample.path);
  }
  std::string how = io::split(set, {job.split, job.val_signers, job.seed});
  if (set.classes.size() < 2) {
    throw std::runtime_error("training needs at least two classes, and the data has only " + io::some_of(set.classes));
  }
  const auto learned = std::ranges::count_if(set.samples, [&](const io::Sample& sample) {
    return sample.part == Part::kVal && earlier.part_of(sample.path) == Part::kTrain;
  });
  if (learned > 0) {
    set.notes.push_back(fmt::format(
        "The starting model was trained on {} of the validation photos, so the scores will flatter it", learned));
  }
  return how;
}

}  // namespace

TrainingData prepare_data(const TrainingJob& job, const Device& device, Observer& observer) {
  io::DataSet set = index_chosen(job.data);
  const std::vector<std::filesystem::path> files = paths_of(set);
  const std::size_t memory =
      job.photo_memory.value_or(device.is_gpu() ? device.free_bytes() / 4 : std::size_t{2} << 30);
  PhotoStore store(device, files, job.architecture.input, job.architecture.training.batch, memory);

  const auto tell_notes = [&] {
    for (const std::string& note : set.notes) observer.note(note);
  };
  std::string split;
  try {
    drop_unreadable(set, store.read_all(observer), job.data.skip_bad);
    split = balance_and_split(set, job);
  } catch (...) {
    tell_notes();  // they often explain the error
    throw;
  }
  tell_notes();

  std::unordered_map<std::string, int> position;
  for (int i = 0; i < std::ssize(files); ++i) position[files[i]] = i;
  TrainingData data{
      std::move(set), std::move(store), std::move(split), {}, {}, std::vector<std::int32_t>(files.size())};
  for (const io::Sample& sample : data.set.samples) {
    const int file = position.at(sample.path);
    data.labels[file] = sample.label;
    if (sample.part == Part::kTrain) data.train.push_back(file);
    if (sample.part == Part::kVal) data.val.push_back(file);
  }
  return data;
}

}  // namespace signet::tasks
