#include "io/split.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <set>
#include <stdexcept>

#include "io/copies.hpp"
#include "io/names.hpp"
#include "io/selection.hpp"
#include "io/shuffle.hpp"

namespace signet::io {
namespace {

using Samples = std::vector<Sample*>;
using Names = std::set<std::string>;

constexpr int kOneIn = 5;                                  // the share of validation
constexpr int kDraws = 64;                                 // of which the nearest to that share is taken
constexpr std::uint64_t kSplitStream = ~std::uint64_t{1};  // far from the numbers of epochs

std::string listed(const Names& names) {
  std::vector<std::string> sorted(names.begin(), names.end());
  std::ranges::sort(sorted, comes_before);
  return some_of(sorted, 8);
}

void split_at_random(const Samples& pool, Random& random) {
  std::map<std::pair<int, int>, Samples> groups;
  for (Sample* sample : pool) groups[{sample->source, sample->label}].push_back(sample);
  for (auto& [key, group] : groups) {
    shuffle(group, random);
    // A class has a sample on each side, unless it has only one.
    const std::size_t held_out = group.size() == 2 ? 1 : (group.size() + kOneIn / 2) / kOneIn;
    for (std::size_t i = 0; i < held_out; ++i) group[i]->part = Part::kVal;
  }
}

// Names the group that a sample is held out with, or is empty if it has none.
using GroupOf = std::function<std::string(const Sample&)>;

std::string signer_of(const Sample& sample) { return sample.signer; }

struct Group {
  std::string name;
  std::int64_t samples = 0;
  std::map<int, int> samples_of_class;
};

// Goes through the groups in order, and takes each that brings the share nearer and leaves every class in training.
// Returns how far the share is off, and the groups.
std::pair<std::int64_t, Names> draw_groups(const std::vector<const Group*>& order, std::vector<int> in_training,
                                           std::int64_t total) {
  const auto distance = [&](std::int64_t held_out) { return std::abs(kOneIn * held_out - total); };
  const auto is_spare = [&](const auto& entry) { return in_training[entry.first] > entry.second; };
  std::int64_t held_out = 0;
  Names names;
  for (const Group* group : order) {
    if (held_out > 0 && distance(held_out + group->samples) >= distance(held_out)) continue;
    if (!std::ranges::all_of(group->samples_of_class, is_spare)) continue;
    for (const auto& [label, count] : group->samples_of_class) in_training[label] -= count;
    held_out += group->samples;
    names.insert(group->name);
  }
  return {distance(held_out), std::move(names)};
}

// None, if every group is needed for some class. Those in `staying` are not considered.
Names choose_groups(const DataSet& data, const Samples& pool, const GroupOf& group_of, const Names& staying,
                    Random& random) {
  std::vector<int> in_training(data.classes.size());
  for (const Sample& sample : data.samples) in_training[sample.label] += sample.part == Part::kTrain ? 1 : 0;

  std::map<std::string, Group> groups;
  for (const Sample* sample : pool) {
    const std::string name = group_of(*sample);
    if (sample->part != Part::kTrain || name.empty() || staying.contains(name)) continue;
    Group& group = groups.try_emplace(name, Group{name}).first->second;
    ++group.samples;
    ++group.samples_of_class[sample->label];
  }
  std::vector<const Group*> order;
  order.reserve(groups.size());
  for (const auto& [name, group] : groups) order.push_back(&group);

  std::pair<std::int64_t, Names> best{INT64_MAX, {}};
  for (int draw = 0; draw < kDraws && best.first > kOneIn / 2; ++draw) {
    shuffle(order, random);
    auto drawn = draw_groups(order, in_training, std::ssize(pool));
    if (drawn.first < best.first) best = std::move(drawn);
  }
  return best.second;
}

void hold_out(const Samples& pool, const GroupOf& group_of, const Names& groups) {
  for (Sample* sample : pool) {
    if (groups.contains(group_of(*sample))) sample->part = Part::kVal;
  }
}

Names groups_in(const Samples& samples, const GroupOf& group_of, Part part) {
  Names names;
  for (const Sample* sample : samples) {
    if (sample->part == part) names.insert(group_of(*sample));
  }
  names.erase("");
  return names;
}

Names signers_in(const Samples& samples, Part part) { return groups_in(samples, signer_of, part); }

// The signers whom the user named, as the data spells them.
Names named_signers(const Samples& pool, const std::vector<std::string>& names) {
  const Names known = signers_in(pool, Part::kTrain);
  std::map<std::string, std::string> spellings;
  for (const std::string& signer : known) spellings[signer_key(signer)] = signer;
  Names signers;
  for (const std::string& name : names) {
    const auto found = spellings.find(signer_key(name));
    if (found == spellings.end()) {
      throw std::invalid_argument(fmt::format("'{}' is none of the signers: {}", name, listed(known)));
    }
    signers.insert(found->second);
  }
  return signers;
}

// The samples outside the test part, by how they are to be split. All start in training, but for a given val part.
struct Pools {
  Samples given, by_signer, by_video, at_random;
};

// A sample with no part joins its signer, if any set holds that signer out.
void follow_held_out_signers(DataSet& data) {
  std::map<std::string, Part> homes;
  for (const Sample& sample : data.samples) {
    if (sample.part <= Part::kTrain || sample.signer.empty()) continue;
    homes[sample.signer] = std::max(homes[sample.signer], sample.part);
  }
  for (Sample& sample : data.samples) {
    if (sample.part == Part::kUnassigned) sample.part = homes[sample.signer];
  }
}

// The samples of each video that some clip is cut from.
std::map<std::string, Samples> cut_videos(DataSet& data, const VideoNames& names) {
  std::map<std::string, Samples> videos;
  for (Sample& sample : data.samples) {
    if (const auto found = names.find(sample.path); found != names.end()) videos[found->second].push_back(&sample);
  }
  return videos;
}

// A clip with no part and no signer joins the others of its video, unless some of them are in training.
void follow_held_out_videos(DataSet& data, const VideoNames& names) {
  for (const auto& [video, clips] : cut_videos(data, names)) {
    if (std::ranges::contains(clips, Part::kTrain, &Sample::part)) continue;
    const Part home = std::ranges::max(clips, {}, &Sample::part)->part;
    for (Sample* clip : clips) {
      if (clip->part == Part::kUnassigned && clip->signer.empty()) clip->part = home;
    }
  }
}

// Clips of one video share their signer, light and background, and may share frames.
std::set<int> sources_that_share_videos(DataSet& data, const VideoNames& names) {
  std::set<int> sources;
  for (const auto& [video, clips] : cut_videos(data, names)) {
    if (clips.size() == 1) continue;
    for (const Sample* clip : clips) sources.insert(clip->source);
  }
  return sources;
}

Pools make_pools(DataSet& data, SplitRule rule, const VideoNames& videos) {
  std::set<int> sources_with_val, sources_with_signers;
  for (const Sample& sample : data.samples) {
    if (sample.part == Part::kVal) sources_with_val.insert(sample.source);
    if (!sample.signer.empty()) sources_with_signers.insert(sample.source);
  }
  if (rule != SplitRule::kRandom) follow_held_out_signers(data);
  if (rule == SplitRule::kDefault) follow_held_out_videos(data, videos);
  const std::set<int> by_video =
      rule == SplitRule::kDefault ? sources_that_share_videos(data, videos) : std::set<int>();
  Pools pools;
  for (Sample& sample : data.samples) {
    if (sample.part == Part::kTest) continue;
    if (rule == SplitRule::kSigner && sample.signer.empty()) {
      throw std::invalid_argument(fmt::format(
          "cannot split by signer, as that of {} is unknown: give a signer pattern, or a CSV file with a signer column",
          sample.path.native()));
    }
    const bool is_given = rule == SplitRule::kDefault && sources_with_val.contains(sample.source);
    const bool by_signer = rule != SplitRule::kRandom && sources_with_signers.contains(sample.source);
    if (!is_given || sample.part == Part::kUnassigned) sample.part = Part::kTrain;
    Samples& without_signers = by_video.contains(sample.source) ? pools.by_video : pools.at_random;
    (is_given ? pools.given : by_signer ? pools.by_signer : without_signers).push_back(&sample);
  }
  return pools;
}

bool has_val(const DataSet& data) { return std::ranges::contains(data.samples, Part::kVal, &Sample::part); }

// A signer who is also in a given split stays on that side.
std::string split_by_signer(const DataSet& data, const Pools& pools, const SplitOptions& options, Random& random) {
  const Names staying = signers_in(pools.given, Part::kTrain);
  hold_out(pools.by_signer, signer_of, signers_in(pools.given, Part::kVal));
  hold_out(pools.by_signer, signer_of,
           options.val_signers.empty() ? choose_groups(data, pools.by_signer, signer_of, staying, random)
                                       : named_signers(pools.by_signer, options.val_signers));
  const Names held_out = signers_in(pools.by_signer, Part::kVal);
  if (!held_out.empty()) {
    return fmt::format("by signer (signer{} {} held out)", held_out.size() > 1 ? "s" : "", listed(held_out));
  }
  if (has_val(data) || !pools.by_video.empty()) return "by signer (none held out)";
  throw std::invalid_argument(fmt::format(
      "cannot split by signer, as each signer ({}) is the only one of some class: add signers, or split at random",
      listed(signers_in(pools.by_signer, Part::kTrain))));
}

// A video that another set has placed stays on that side.
std::string split_by_video(const DataSet& data, const Pools& pools, const VideoNames& names, Random& random) {
  const GroupOf video_of = [&](const Sample& sample) {
    return names.contains(sample.path) ? names.at(sample.path) : sample.path.lexically_normal().string();
  };
  Samples placed = pools.given;
  placed.append_range(pools.by_signer);
  const Names staying = groups_in(placed, video_of, Part::kTrain);
  Names leaving = groups_in(placed, video_of, Part::kVal);
  std::erase_if(leaving, [&](const std::string& video) { return staying.contains(video); });
  hold_out(pools.by_video, video_of, leaving);
  hold_out(pools.by_video, video_of, choose_groups(data, pools.by_video, video_of, staying, random));
  if (has_val(data)) {
    return fmt::format("by video ({} held out)", groups_in(pools.by_video, video_of, Part::kVal).size());
  }
  throw std::invalid_argument(
      "cannot hold out whole videos, as each is the only one of some class: add videos, or split at random, "
      "which puts clips of one video on both sides");
}

// Such a class would be an output of the model that nothing trains or validates.
void drop_classes_only_in_test(DataSet& data) {
  std::vector<bool> is_used(data.classes.size());
  for (const Sample& sample : data.samples) is_used[sample.label] = is_used[sample.label] || sample.part != Part::kTest;
  std::vector<std::size_t> dropped;
  Names names;
  for (std::size_t i = 0; i < data.samples.size(); ++i) {
    if (is_used[data.samples[i].label]) continue;
    dropped.push_back(i);
    names.insert(data.classes[data.samples[i].label]);
  }
  if (names.empty()) return;
  if (data.classes.size() - names.size() < 2) {
    throw std::invalid_argument("training needs at least two classes, and these are only in the test part: " +
                                listed(names));
  }
  data.notes.push_back("Left out as classes that are only in the test part: " + listed(names));
  drop_samples(data, dropped);
}

void check_classes(DataSet& data, Part part, std::string_view purpose) {
  std::vector<bool> present(data.classes.size());
  for (const Sample& sample : data.samples) present[sample.label] = present[sample.label] || sample.part == part;
  std::vector<std::string> absent;
  for (std::size_t label = 0; label < present.size(); ++label) {
    if (!present[label]) absent.push_back(data.classes[label]);
  }
  if (absent.size() == present.size()) {
    throw std::invalid_argument(fmt::format("the split leaves nothing for {}, of {} distinct files in {} classes",
                                            purpose, data.samples.size(), data.classes.size()));
  }
  if (!absent.empty())
    data.notes.push_back(fmt::format("Classes with nothing for {}: {}", purpose, some_of(absent, 8)));
}

void note_shared_signers(DataSet& data) {
  Names training, shared;
  for (const Sample& sample : data.samples) {
    if (sample.part == Part::kTrain && !sample.signer.empty()) training.insert(sample.signer);
  }
  for (const Sample& sample : data.samples) {
    if (sample.part != Part::kTrain && training.contains(sample.signer)) shared.insert(sample.signer);
  }
  if (shared.empty()) return;
  data.notes.push_back("Signers both in training and held out, so that new people will score lower: " + listed(shared));
}

void note_shared_recordings(DataSet& data, const VideoNames& names) {
  Names shared;
  for (const auto& [video, clips] : cut_videos(data, names)) {
    const auto in_training = std::ranges::count(clips, Part::kTrain, &Sample::part);
    if (in_training > 0 && in_training < std::ssize(clips)) shared.insert(video);
  }
  if (shared.empty()) return;
  data.notes.push_back("Videos with clips both in training and held out, so that new recordings will score lower: " +
                       listed(shared));
}

}  // namespace

std::string split(DataSet& data, const SplitOptions& options) {
  if (options.rule == SplitRule::kRandom && !options.val_signers.empty()) {
    throw std::invalid_argument("a random split cannot hold out named signers");
  }
  check_labels(data);
  const VideoNames videos = name_cut_videos(data.samples);
  const Pools pools = make_pools(data, options.val_signers.empty() ? options.rule : SplitRule::kSigner, videos);
  Random random(options.seed, kSplitStream);
  std::vector<std::string> ways;
  if (!pools.given.empty()) ways.emplace_back("as given");
  if (!pools.at_random.empty()) {
    split_at_random(pools.at_random, random);
    ways.emplace_back("at random");
  }
  if (!pools.by_signer.empty()) ways.push_back(split_by_signer(data, pools, options, random));
  if (!pools.by_video.empty()) ways.push_back(split_by_video(data, pools, videos, random));

  drop_copies_across_parts(data);
  drop_classes_only_in_test(data);
  check_classes(data, Part::kTrain, "training");
  check_classes(data, Part::kVal, "validation");
  note_shared_signers(data);
  note_shared_recordings(data, videos);
  return fmt::format("{}", fmt::join(ways, " and "));
}

}  // namespace signet::io
