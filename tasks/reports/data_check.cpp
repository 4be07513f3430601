#include "tasks/reports/data_check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "io/copies.hpp"
#include "io/names.hpp"
#include "tasks/evaluate_detector.hpp"
#include "tasks/faces/face_reader.hpp"
#include "tasks/reports/survey.hpp"
#include "tasks/training/training_data.hpp"

namespace signet::tasks {
namespace {

using io::Part;

std::string key_of(const io::Sample& sample) { return to_string(sample.path, sample.span); }

class Counter {
 public:
  void add(const std::string& name, Part part) {
    ++counts_.try_emplace(name, name).first->second.by_part[std::to_underlying(part)];
  }

  std::vector<Count> by_name() const {
    std::map<std::pair<std::string, std::string>, Count> sorted;
    for (const auto& [name, count] : counts_) sorted[{io::natural_key(name), name}] = count;
    std::vector<Count> counts;
    counts.reserve(sorted.size());
    for (const auto& [key, count] : sorted) counts.push_back(count);
    return counts;
  }

  std::vector<Count> by_total() const {
    std::vector<Count> counts = by_name();
    std::ranges::stable_sort(counts, std::greater(), &Count::total);
    return counts;
  }

 private:
  std::map<std::string, Count> counts_;
};

std::string length_band(double seconds) {
  const unsigned least = std::bit_floor(static_cast<unsigned>(std::min(seconds, 1e9)));
  return fmt::format("{} to {}", least, std::max(2 * least, 1U));
}

std::string parts_of(const Count& count) {
  return fmt::format("{} in train, {} in val and {} in test", count.in(Part::kTrain), count.in(Part::kVal),
                     count.in(Part::kTest));
}

class Checker {
 public:
  Checker(const TrainingJob& job, Observer& observer)
      : job_(job), medium_(medium_of(job.architecture.input, job.data.sources)) {
    if (job.architecture.is_detector()) boxes_ = index_chosen_boxes(job.data);
    set_ = boxes_ ? boxes_->photos : index_unchecked(job.data, medium_);
    survey_ = survey(set_.samples, medium_, observer);
    for (int i = 0; i < std::ssize(set_.samples); ++i) surveyed_at_[key_of(set_.samples[i])] = i;
  }

  DataCheck run(const Device& device, Observer& observer) {
    DataCheck check{.sources = {job_.data.sources.begin(), job_.data.sources.end()},
                    .medium = medium_,
                    .counts_boxes = boxes_.has_value()};
    find_duplicates();
    drop(survey_.problems);
    if (job_.architecture.input.faces && !set_.samples.empty()) drop(seek_faces(device, observer));
    check.split = split();
    count(check);
    if (!check.split.empty()) find_crossings(check);
    find_lookalikes();
    check.notes = set_.notes;
    for (auto& [flaw, problems] : problems_) {
      const bool stops = flaw == Flaw::kUnusable || (flaw == Flaw::kUnreadable && !job_.data.skip_bad);
      check.flaws.push_back({flaw, stops, std::move(problems)});
    }
    return check;
  }

 private:
  LabelledSample labelled(const io::Sample& sample) const { return {sample, set_.classes[sample.label]}; }

  void add_pair(Flaw flaw, const LabelledSample& one, const char* relation, const LabelledSample& other) {
    const auto describe = [&](const LabelledSample& file) {
      const std::string_view detail = flaw == Flaw::kConflictingLabels ? file.label : io::name_of(file.sample.part);
      return detail.empty() ? key_of(file.sample) : fmt::format("{} ({})", key_of(file.sample), detail);
    };
    problems_[flaw].push_back({fmt::format("{} {} {}", describe(one), relation, describe(other)), {one, other}});
  }

  void find_duplicates() {
    const std::set<std::string> chosen(set_.classes.begin(), set_.classes.end());
    for (const auto& [copy, original, label] : set_.copies) {
      if (!chosen.contains(label)) continue;
      const bool crosses = copy.part != original.part && original.part > Part::kTrain;
      add_pair(crosses ? Flaw::kDuplicateAcrossSplit : Flaw::kDuplicate, {copy, label}, "is a copy of",
               {original, label});
    }
    std::unordered_map<int, const io::Sample*> firsts;
    for (const io::Sample& sample : set_.samples) {
      if (sample.twins == 0) continue;
      const auto [first, is_new] = firsts.try_emplace(sample.twins, &sample);
      if (!is_new) add_pair(Flaw::kConflictingLabels, labelled(sample), "is a copy of", labelled(*first->second));
    }
  }

  // The crops go to the cache, where training will find them.
  std::vector<io::Problem> seek_faces(const Device& device, Observer& observer) const {
    const InputRecipe& input = job_.architecture.input;
    auto reader = face_reader(input, crops_for(input, set_.samples), device, job_.data.cache, observer);
    return SampleStore(device, set_.samples, std::move(reader), 1, 0).read_all(observer);
  }

  void drop(const std::vector<io::Problem>& problems) {
    std::vector<std::size_t> positions;
    for (const io::Problem& problem : problems) {
      positions.push_back(problem.index);
      problems_[is_faceless(problem) ? Flaw::kFaceless : Flaw::kUnreadable].push_back(
          {problem.message, {labelled(set_.samples[problem.index])}});
    }
    io::drop_samples(set_, positions);
  }

  std::string split() {
    try {
      io::DataSet divided = set_;
      std::string how = balance_and_split(divided, job_);
      set_ = std::move(divided);
      return how;
    } catch (const std::exception& error) {
      problems_[Flaw::kUnusable].push_back({error.what()});
      return "";
    }
  }

  void count(DataCheck& check) const {
    Counter classes, signers, sizes, rates, lengths;
    for (const io::Sample& sample : set_.samples) {
      if (boxes_) {
        for (const io::TrueBox& box : boxes_->scene_of(sample).boxes)
          classes.add(boxes_->classes[box.label], sample.part);
      } else {
        classes.add(set_.classes[sample.label], sample.part);
      }
      if (!sample.signer.empty()) signers.add(sample.signer, sample.part);
      const auto& [size, rate, seconds] = survey_.facts[surveyed_at_.at(key_of(sample))];
      sizes.add(fmt::format("{}x{}", size.width, size.height), sample.part);
      if (medium_ == io::Medium::kPhotos) continue;
      rates.add(fmt::format("{:.4g}", rate), sample.part);
      lengths.add(length_band(seconds), sample.part);
    }
    check.samples = static_cast<int>(set_.samples.size());
    check.classes = classes.by_name();
    check.signers = signers.by_name();
    check.sizes = sizes.by_total();
    check.rates = rates.by_total();
    check.lengths = lengths.by_name();
  }

  void find_crossings(const DataCheck& check) {
    const auto note_those = [&](Flaw flaw, const char* kind, const std::vector<Count>& counts, auto is_flawed) {
      for (const Count& count : counts) {
        if (is_flawed(count))
          problems_[flaw].push_back({fmt::format("{} {} has {}", kind, count.name, parts_of(count))});
      }
    };
    const auto crosses = [](const Count& count) {
      return count.in(Part::kTrain) > 0 && count.in(Part::kTrain) < count.total();
    };
    const io::VideoNames names = io::name_cut_videos(set_.samples);
    Counter videos;
    for (const io::Sample& sample : set_.samples) {
      if (names.contains(sample.path)) videos.add(names.at(sample.path), sample.part);
    }
    note_those(Flaw::kSignerAcrossSplit, "signer", check.signers, crosses);
    note_those(Flaw::kVideoAcrossSplit, "video", videos.by_name(), crosses);
    note_those(Flaw::kClassOnOneSide, "class", check.classes,
               [](const Count& count) { return count.in(Part::kTrain) == 0 || count.in(Part::kVal) == 0; });
  }

  // A held-out sample is paired with one in training if any looks like it. Others are paired with the most alike.
  void find_lookalikes() {
    std::vector<const io::Sample*> sample_at(survey_.facts.size());
    std::vector<int> training, held_out;
    for (const io::Sample& sample : set_.samples) {
      const int position = surveyed_at_.at(key_of(sample));
      sample_at[position] = &sample;
      (sample.part > Part::kTrain ? held_out : training).push_back(position);
    }
    const io::Lookalikes lookalikes(survey_.sketches, survey_.sketches_each);
    std::vector<int> partners(sample_at.size(), -1);
    const auto pair_up = [&](std::span<const int> samples, std::span<const int> others, Flaw flaw) {
      const std::vector<int> found = lookalikes.find(samples, others);
      for (std::size_t i = 0; i < samples.size(); ++i) {
        if (found[i] < 0 || partners[samples[i]] >= 0 || partners[found[i]] == samples[i]) continue;
        partners[samples[i]] = found[i];
        const io::Sample &one = *sample_at[samples[i]], &other = *sample_at[found[i]];
        if (one.twins != 0 && one.twins == other.twins) continue;  // already reported
        add_pair(one.label == other.label ? flaw : Flaw::kConflictingLabels, labelled(one), "looks like",
                 labelled(other));
      }
    };
    pair_up(held_out, training, Flaw::kNearDuplicateAcrossSplit);
    pair_up(training, training, Flaw::kNearDuplicate);
    pair_up(held_out, held_out, Flaw::kNearDuplicate);
  }

  const TrainingJob& job_;
  io::Medium medium_;
  std::optional<io::BoxSet> boxes_;
  io::DataSet set_;
  Survey survey_;
  std::unordered_map<std::string, int> surveyed_at_;
  std::map<Flaw, std::vector<DataProblem>> problems_;
};

}  // namespace

DataCheck check_data(const TrainingJob& job, const Device& device, Observer& observer) {
  validate(job.architecture.input);
  return Checker(job, observer).run(device, observer);
}

}  // namespace signet::tasks
