#include "tasks/live/calibration.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>

#include "io/file.hpp"
#include "io/names.hpp"
#include "io/shuffle.hpp"
#include "tasks/live/calibration_sizes.hpp"
#include "tasks/live/empty_room.hpp"
#include "tasks/live/rehearsal.hpp"
#include "tasks/live/rules.hpp"

namespace signet::tasks::live {
namespace {

constexpr std::uint64_t kSeed = 1;

// The limit is this many deviations above the median score of validation photos, but within these shares of their
// distance from the wrong classes.
constexpr double kDeviations = 3, kLeastLimit = 0.88, kLeastLimitWithoutStrangers = 0.93, kMostLimit = 0.96;
// A gesture that was left out claims a photo whose class is at least this many times as far.
constexpr double kLeastClaim = 1.1;
// A real empty room is never as it was guessed, and lies only about this share of the way to a guess.
constexpr double kUsualEmptiness = 0.45, kLeastEmptinessLimit = 0.3;

// Counts the photos that have been shown. With a large network they take minutes, and a user may want to stop.
struct Tally {
  Observer& observer;
  std::int64_t total, done = 0;

  void count() { observer.progress("calibrating", ++done, total); }
};

// What the network makes of some photos of each gesture, of which the first are its classes.
struct Examples {
  std::vector<Patches> patches;
  std::vector<Traits> traits;

  void add(std::size_t gesture, const Look& plain, const Look& augmented) {
    for (const Look* look : {&plain, &augmented}) {
      patches[gesture].middle.append_range(look->patches.middle);
      patches[gesture].late.append_range(look->patches.late);
      traits[gesture].append_range(look->traits);
    }
  }

  void add_gesture(Rehearsal& rehearsal, std::span<const int> files, Tally& tally) {
    patches.emplace_back();
    traits.emplace_back();
    rehearsal.show(files, [&](const Look& plain, const Look& augmented) {
      add(patches.size() - 1, plain, augmented);
      tally.count();
    });
  }
};

// Numbers of photos, by the signer or the class that they belong to.
using Groups = std::map<std::string, std::vector<int>>;

// At random, from each group in turn.
std::vector<int> draw(Groups groups, std::size_t most) {
  io::Random random(kSeed);
  std::vector<std::pair<int, int>> turns;
  for (auto& [name, files] : groups) {
    io::shuffle(files, random);
    for (int turn = 0; const int file : files) turns.emplace_back(turn++, file);
  }
  std::ranges::sort(turns);
  std::vector<int> drawn(std::min(turns.size(), most));
  for (std::size_t i = 0; i < drawn.size(); ++i) drawn[i] = turns[i].second;
  return drawn;
}

// Some photos of each class.
std::vector<std::vector<int>> draw_examples(const TrainingData& data) {
  std::vector<Groups> classes(data.set.classes.size());
  auto file = data.train.begin();
  for (const io::Sample& sample : data.set.samples) {
    if (sample.part == io::Part::kTrain) classes[sample.label][sample.signer].push_back(*file++);
  }
  // A class that only validation has takes a photo from there.
  for (const int held_out : data.val) {
    Groups& signers = classes[data.labels[held_out]];
    if (signers.empty()) signers[""] = {held_out};
  }
  std::vector<std::vector<int>> drawn;
  drawn.reserve(classes.size());
  for (const Groups& signers : classes) drawn.push_back(draw(signers, share_of(kFitted, classes.size())));
  return drawn;
}

std::vector<int> draw_for_empty_room(const TrainingData& data) {
  Groups classes;
  for (const int file : data.train) classes[data.set.classes[data.labels[file]]].push_back(file);
  return draw(classes, std::min(photos_for_empty_room(data.input), kMostEach * classes.size()));
}

std::vector<int> draw_validation_signs(const TrainingData& data) {
  Groups signs;
  for (const int file : data.val) {
    const std::string& name = data.set.classes[data.labels[file]];
    if (!means_nothing(name)) signs[name].push_back(file);
  }
  return draw(signs, kValidated);
}

// From the sign that the model takes the photo for, or would if it had no class that means nothing.
double distance_from_sign(Look look, const std::vector<std::string>& classes, const weights::Gaussians& gaussians) {
  for (std::size_t label = 0; label < classes.size(); ++label) {
    if (means_nothing(classes[label])) look.log_probabilities[label] = -INFINITY;
  }
  return distance_from(look.label(), look.traits, gaussians);
}

struct Trial {
  Look look;
  Distances distances;
};

// What `measure` gives for each trial, in rising order.
std::vector<double> sorted(std::span<const Trial> trials, const std::function<double(const Trial&)>& measure) {
  std::vector<double> values(trials.size());
  std::ranges::transform(trials, values.begin(), measure);
  std::ranges::sort(values);
  return values;
}

double quantile(const std::vector<double>& sorted, double share) {
  return sorted[std::lround(share * static_cast<double>(sorted.size() - 1))];
}

// Validation photos say how far a true sign can be, but the next person may be further than any of them. Decoys say
// where the other things begin. The limit is between.
double limit_of_distance(std::vector<double> of_signs, std::vector<double> of_decoys) {
  std::ranges::sort(of_signs);
  std::ranges::sort(of_decoys);
  return (quantile(of_signs, 0.95) + quantile(of_decoys, 0.05)) / 2;
}

// Midway between the signs and an empty room. A guess may have kept some of a hand, and must leave the signs their
// photos.
void set_emptiness_limits(weights::Gaussians& gaussians, std::span<const Trial> trials) {
  std::vector<std::vector<double>> shares(gaussians.empties.size() / gaussians.width);
  for (const Trial& trial : trials) {
    for (int i = 0; const double share : emptiness_of(trial.look.label(), trial.look.traits, gaussians)) {
      shares[i++].push_back(share);
    }
  }
  for (std::vector<double>& of_signs : shares) {
    std::ranges::sort(of_signs);
    const double most = quantile(of_signs, 0.95);
    gaussians.emptiness_limits.push_back(std::max({kLeastEmptinessLimit, (most + kUsualEmptiness) / 2, most}));
  }
}

// The spread of validation photos says how far the next person may be. It is too small if they are by the people of the
// training photos, and too large if the model is poor. So it is bounded by how far unrelated things are.
double limit_of_classes(std::span<const Trial> trials, bool by_strangers, const weights::Gestures& gestures) {
  const std::vector<double> scores =
      sorted(trials, [&](const Trial& trial) { return score_of(trial.look, trial.distances, gestures); });
  const double median = quantile(scores, 0.5);
  double variance = 0;
  for (const double score : scores) variance += std::pow(score - median, 2) / static_cast<double>(scores.size());

  const auto from_wrong_classes = [&](const Trial& trial) {
    double total = 0;
    for (int label = 0; label < gestures.classes; ++label) {
      if (label != trial.look.label()) total += distance_from(label, trial.distances);
    }
    return total / (gestures.classes - 1);
  };
  // In a set of one person and one room the wrong classes are near, which must not set the limit for merged sets.
  const double unrelated = quantile(sorted(trials, from_wrong_classes), by_strangers ? 0.5 : 0.75);
  const double least = by_strangers ? kLeastLimit : kLeastLimitWithoutStrangers;
  return std::clamp(median + kDeviations * std::sqrt(variance), least * unrelated, kMostLimit * unrelated);
}

// A gesture that was left out may be a class under another name, as 9 is F. It must leave that class its photos.
double limit_of_other(std::span<const Trial> trials, int other) {
  const auto claim = [&](const Trial& trial) { return claim_of(other, trial.look, trial.distances); };
  return std::max(kLeastClaim, 1.03 * quantile(sorted(trials, claim), 0.99));
}

void set_limits(weights::Gestures& gestures, std::span<const Trial> trials, bool by_strangers) {
  gestures.usual_lead = quantile(sorted(trials, [](const Trial& trial) { return trial.look.lead(); }), 0.5);
  std::fill_n(gestures.limits.begin(), gestures.classes, limit_of_classes(trials, by_strangers, gestures));
  for (int other = gestures.classes; other < gestures.count(); ++other) {
    gestures.limits[other] = limit_of_other(trials, other);
  }
}

// The signers who have photos in validation, and none in training.
std::set<std::string> strangers_in(const io::DataSet& set) {
  std::set<std::string> trained{""}, held_out, strangers;
  for (const io::Sample& sample : set.samples) {
    if (sample.part == io::Part::kTrain) trained.insert(sample.signer);
    if (sample.part == io::Part::kVal) held_out.insert(sample.signer);
  }
  for (const std::string& signer : held_out) {
    if (!trained.contains(signer)) strangers.insert(io::signer_key(signer));
  }
  return strangers;
}

// The file's own description is not used, as it cannot bring back a network that a user of the library wrote.
void load_weights(Model& model, const std::filesystem::path& file) {
  const weights::SafetensorsFile saved(file);
  for (const auto& [name, parameter] : model.parameters().named()) {
    const weights::NamedTensor* tensor = saved.find(name);
    if (tensor == nullptr) throw io::FileError(file, "the tensor " + name + " is missing");
    parameter.assign({DType::kFloat32, tensor->bytes});
  }
}

}  // namespace

// Strangers are passed over, so that they are strangers to every gesture when they set the limits.
Calibration::Calibration(TrainingData& data, const LeftOut& left_out) : data_(data) {
  const std::set<std::string> strangers = strangers_in(data.set);
  std::vector<io::Sample> photos;
  for (const std::vector<io::Sample>& samples : left_out) {
    if (photos.size() >= kLeftOut) break;
    Groups signers;
    for (int i = 0; i < std::ssize(samples); ++i) {
      const std::string signer = io::signer_key(samples[i].signer);
      if (samples[i].part <= io::Part::kTrain && !strangers.contains(signer)) signers[signer].push_back(i);
    }
    std::vector<int>& files = others_.emplace_back();
    for (const int i : draw(signers, share_of(kLeftOut, left_out.size()))) {
      files.push_back(static_cast<int>(photos.size()));
      photos.push_back(samples[i]);
    }
  }
  if (!photos.empty()) {
    others_store_.emplace(data.store.samples().device(), photos, photo_reader(data.input),
                          static_cast<int>(photos.size()), std::numeric_limits<std::size_t>::max());
    Observer nobody;
    for (const io::Problem& problem : others_store_->read_all(nobody)) {  // which must not fail a finished run
      for (std::vector<int>& files : others_) std::erase(files, problem.index);
    }
  }
  std::erase(others_, std::vector<int>());
}

std::optional<weights::Rejection> Calibration::measure(Model& model, Observer& observer) {
  const Device& device = model.parameters().device();
  const std::vector<std::string>& classes = model.classes();
  const std::vector<int> validated = draw_validation_signs(data_);
  if (validated.empty()) return std::nullopt;
  const std::span decoys = std::span(validated).first(std::min(validated.size(), kDecoys));
  const std::vector<std::vector<int>> fitted = draw_examples(data_);
  Tally tally{observer, std::ssize(validated) + std::ssize(decoys)};
  for (const std::vector<int>& files : fitted) tally.total += std::ssize(files);
  for (const std::vector<int>& files : others_) tally.total += std::ssize(files);

  const Traits empties = traits_of_empty_room(model, data_, draw_for_empty_room(data_));
  Rehearsal rehearsal(model, data_.store);
  const Looker& looker = rehearsal.looker();
  Examples examples;
  for (const std::vector<int>& files : fitted) examples.add_gesture(rehearsal, files, tally);
  weights::Gaussians gaussians = fit_gaussians(examples.traits, looker.trait_groups(), device);
  if (!others_.empty()) {
    Rehearsal of_others(model, *others_store_);
    for (const std::vector<int>& files : others_) examples.add_gesture(of_others, files, tally);
  }
  const auto fit = [&] {
    return find_parts(examples.patches, static_cast<int>(classes.size()), looker.patches(), looker.width(), device);
  };
  weights::Gestures first = fit();

  PartMatcher matcher(first, device);
  std::vector<Trial> trials;
  std::vector<double> of_signs, of_decoys;
  rehearsal.show(validated, [&](const Look& plain, const Look& augmented) {
    tally.count();
    examples.add(data_.labels[validated[of_signs.size()]], plain, augmented);
    of_signs.push_back(distance_from_sign(augmented, classes, gaussians));
    if (!std::isnormal(plain.lead()) || means_nothing(classes[plain.label()])) return;
    trials.push_back({plain, matcher.distances(plain.patches)});
  });
  Rehearsal(model, data_.store, Rehearsal::Photos::kScrambled)
      .show(decoys, [&](const Look& plain, const Look& augmented) {
        tally.count();
        for (const Look* decoy : {&plain, &augmented})
          of_decoys.push_back(distance_from_sign(*decoy, classes, gaussians));
      });
  gaussians.limit = static_cast<float>(limit_of_distance(of_signs, of_decoys));
  if (trials.empty() || !std::isnormal(gaussians.limit)) return std::nullopt;
  gaussians.empties = empties;
  set_emptiness_limits(gaussians, trials);
  set_limits(first, trials, !strangers_in(data_.set).empty());

  // Once they have set the limits, the hands of the validation photos can teach what else is normal.
  weights::Gestures gestures = fit();
  gestures.limits = first.limits;
  gestures.usual_lead = first.usual_lead;
  return weights::Rejection{gaussians, gestures};
}

void Calibration::add_to(std::span<const std::filesystem::path> model_files, const Model& trained, Observer& observer) {
  Model model(trained.architecture(), trained.classes(), trained.input(), trained.parameters().device());
  load_weights(model, model_files.front());
  try {
    if (const std::optional<weights::Rejection> rejection = measure(model, observer)) {
      for (const std::filesystem::path& file : model_files) weights::write_rejection(file, *rejection);
    }
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format(
        "{}\nThe trained model is saved. The same command with --resume adds the rejection score that live needs",
        error.what()));
  }
}

}  // namespace signet::tasks::live
