#include "tasks/training/training_data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "io/names.hpp"
#include "io/selection.hpp"
#include "tasks/faces/face_reader.hpp"
#include "tasks/training/run_folder.hpp"

namespace signet::tasks {

namespace {

using io::Part;

void drop_unreadable(io::DataSet& set, const std::vector<io::Problem>& problems, const TrainingJob& job) {
  check_skippable(problems, set.samples.size(), job.data.skip_bad, job.architecture.input.noun());
  std::vector<std::size_t> unreadable;
  for (const auto& [index, message] : problems) {
    unreadable.push_back(index);
    set.notes.push_back("Skipped " + message);
  }
  io::drop_samples(set, unreadable);
}

// The classes are not yet known, so a frozen part that makes features is that of a model with no head.
std::unique_ptr<SampleReader> open_reader(const TrainingJob& job, const io::DataSet& set, const Device& device,
                                          Observer& observer) {
  Model headless(job.architecture, {}, job.architecture.input, device, job.seed);
  if (job.architecture.frame_body != nullptr) job.weights->load_body(headless);
  return reader_for(headless, job.data.cache, observer, crops_for(job.architecture.input, set.samples));
}

double median_seconds(const SampleStore& store, const std::vector<int>& files) {
  std::vector<double> seconds;
  seconds.reserve(files.size());
  for (const int file : files) seconds.push_back(store.seconds_of(file));
  std::ranges::sort(seconds);
  return std::round(seconds.at(seconds.size() / 2) * 1000) / 1000;
}

// Whatever is asked for, reading the photos must not use up the memory before the run can be checked.
std::size_t photo_memory(const TrainingJob& job, const Device& device) {
  const std::size_t free = device.free_bytes();
  if (job.photo_memory) return std::min(*job.photo_memory, free - free / 8);
  return device.is_gpu() ? free / 4 : std::min(free / 4, std::size_t{2} << 30);
}

// A set with no val part takes its validation from its train part, so the earlier run's choice holds there too, and
// new samples follow the signers that it held out.
void inherit_parts(io::DataSet& set, const EarlierRun& earlier) {
  std::set<int> sources_with_val;
  for (const io::Sample& sample : set.samples) {
    if (sample.part == Part::kVal) sources_with_val.insert(sample.source);
  }
  std::set<std::string> held_out;
  std::vector<io::Sample*> new_ones;
  for (io::Sample& sample : set.samples) {
    if (sample.part == Part::kUnassigned) {
      sample.part = earlier.part_of(sample);
    } else if (sample.part == Part::kTrain && !sources_with_val.contains(sample.source)) {
      const Part before = earlier.part_of(sample);
      if (before == Part::kUnassigned) new_ones.push_back(&sample);
      if (before != Part::kVal) continue;
      sample.part = Part::kVal;
      if (!sample.signer.empty()) held_out.insert(sample.signer);
    }
  }
  for (io::Sample* sample : new_ones) {
    if (held_out.contains(sample->signer)) sample->part = Part::kVal;
  }
}

}  // namespace

// A clip is held both as frames and as a sample, and beside a GPU the next window is read while this one is used.
std::size_t TrainingData::streaming_bytes(int batch) const {
  if (store.holds_all()) return 0;
  const Variable& samples = store.samples();
  const std::size_t frame_bytes = input.clip ? input.clip->frames_taken() * input.photo_bytes() : 0;
  const std::size_t window = std::min<std::size_t>(std::max(appetite, batch), labels.size());
  return (samples.device().is_gpu() ? 2 : 1) * window * (samples.type().bytes() / samples.size(0) + frame_bytes);
}

// Going on from a run of our own keeps that run's split, unless another is asked for.
std::string balance_and_split(io::DataSet& set, const TrainingJob& job) {
  const EarlierRun earlier = inherited_by(job);
  if (job.balance) io::balance(set, job.seed);
  inherit_parts(set, earlier);
  std::string how = io::split(set, {job.split, job.val_signers, job.seed});
  if (set.classes.size() < 2 && !job.architecture.is_detector()) {
    throw std::runtime_error("training needs at least two classes, and the data has only " + io::some_of(set.classes));
  }
  const auto learned = std::ranges::count_if(set.samples, [&](const io::Sample& sample) {
    return sample.part == Part::kVal && earlier.part_of(sample) == Part::kTrain;
  });
  if (learned > 0) {
    set.notes.push_back(
        fmt::format("The starting model was trained on {} of the validation {}s, so the scores will flatter it",
                    learned, job.architecture.input.noun()));
  }
  return how;
}

TrainingData prepare_data(const TrainingJob& job, io::DataSet set, const Device& device, Observer& observer) {
  std::unique_ptr<SampleReader> reader = open_reader(job, set, device, observer);
  std::unordered_map<std::string, int> position;
  for (int i = 0; i < std::ssize(set.samples); ++i) position[to_string(set.samples[i].path, set.samples[i].span)] = i;
  std::vector<std::int32_t> labels(set.samples.size());
  const int appetite = reader->appetite();
  SampleStore store(device, set.samples, std::move(reader), job.architecture.training.batch, photo_memory(job, device));

  const auto tell_notes = [&] {
    for (const std::string& note : set.notes) observer.note(note);
  };
  std::string split;
  try {
    drop_unreadable(set, store.read_all(observer), job);
    split = balance_and_split(set, job);
  } catch (...) {
    tell_notes();  // they often explain the error
    throw;
  }
  tell_notes();
  if (!store.holds_all()) {
    observer.note(fmt::format("The {}s exceed their share of memory, so each epoch reads them again",
                              job.architecture.input.noun()));
  }

  TrainingData data{std::move(set),    std::move(store),       std::move(split), {}, {},
                    std::move(labels), job.architecture.input, appetite};
  for (const io::Sample& sample : data.set.samples) {
    const int file = position.at(to_string(sample.path, sample.span));
    data.labels[file] = sample.label;
    if (sample.part == Part::kTrain) data.train.push_back(file);
    if (sample.part == Part::kVal) data.val.push_back(file);
  }
  if (data.input.clip) data.input.clip->seconds = median_seconds(data.store, data.train);
  return data;
}

}  // namespace signet::tasks
