#include "io/selection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <regex>
#include <set>
#include <stdexcept>
#include <unordered_map>

#include "io/file.hpp"
#include "io/names.hpp"
#include "io/shuffle.hpp"

namespace signet::io {
namespace {

constexpr int kMostSharedOneIn = 5;  // of a class's files; published sets have a few under two labels
constexpr std::uint64_t kBalanceStream = ~std::uint64_t{0};  // far from the numbers of epochs

// In UTF-8, every byte of a character but its first is 10xxxxxx.
bool is_one_character(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; }) == 1;
}

std::vector<int> labels_in_range(const std::vector<std::string>& keys, std::string_view range) {
  const std::size_t hyphen = range.find('-');
  if (hyphen == std::string_view::npos) return {};
  const std::string_view first = trimmed(range.substr(0, hyphen)), last = trimmed(range.substr(hyphen + 1));
  const auto is_of_kind = is_whole_number(first) && is_whole_number(last) ? is_whole_number : is_one_character;
  if (!is_of_kind(first) || !is_of_kind(last)) return {};

  std::vector<int> labels;
  for (int label = 0; label < std::ssize(keys); ++label) {
    const std::string& key = keys[label];
    if (is_of_kind(key) && !comes_before(key, first) && !comes_before(last, key)) labels.push_back(label);
  }
  return labels;
}

std::regex compile(const std::string& pattern) {
  try {
    std::regex expression(pattern);
    if (expression.mark_count() > 0) return expression;
  } catch (const std::regex_error& error) {
    throw std::invalid_argument(
        fmt::format("the signer pattern '{}' is not a regular expression: {}", pattern, error.what()));
  }
  throw std::invalid_argument(
      fmt::format("the signer pattern '{}' needs parentheses around the signer, as in 'hand([0-9]+)_'", pattern));
}

void refuse_shared_files(const DataSet& data) {
  std::unordered_map<int, std::vector<const Sample*>> twins;
  std::vector<int> sizes(data.classes.size()), shared(data.classes.size());
  for (const Sample& sample : data.samples) {
    ++sizes[sample.label];
    if (sample.twins != 0) twins[sample.twins].push_back(&sample);
  }
  const auto is_shared = [&](const Sample& sample) { return sample.twins != 0 && twins[sample.twins].size() > 1; };
  for (const Sample& sample : data.samples) shared[sample.label] += is_shared(sample) ? 1 : 0;
  for (const Sample& sample : data.samples) {
    if (!is_shared(sample) || kMostSharedOneIn * shared[sample.label] <= sizes[sample.label]) continue;
    const std::vector<const Sample*>& alike = twins[sample.twins];
    const Sample& other = *alike[alike[0] == &sample ? 1 : 0];
    throw std::invalid_argument(fmt::format(
        "{} of the {} files of class '{}' are also in another class, as {} is the same as {} in '{}': move the copies "
        "out of the data, or choose the true classes with --classes",
        shared[sample.label], sizes[sample.label], data.classes[sample.label], sample.path.native(),
        other.path.native(), data.classes[other.label]));
  }
}

void refuse_rival_folders(const DataSet& data) {
  for (const Sample& sample : data.samples) {
    if (sample.rival_folders.empty()) continue;
    if (!sample.signer.empty() && name_key(sample.rival_folders).contains(signer_key(sample.signer))) {
      continue;
    }
    throw std::invalid_argument(
        fmt::format("cannot tell whether the class of {} is '{}' or is in '{}'.\n"
                    "  For class/signer/photo, add --signer-pattern '([^/]+)/[^/]+$'\n"
                    "  For signer/class/photo, give each signer's folder, as in DATA/*, and --signer-pattern "
                    "'([^/]+)/[^/]+/[^/]+$'\n"
                    "  For train/class/photo beside other folders, give the parts alone, as in DATA/train DATA/test\n"
                    "  If it is in a second copy of the set, move that out. A CSV file can describe any other layout",
                    sample.path.native(), data.classes[sample.label], sample.rival_folders));
  }
}

}  // namespace

void keep_classes(DataSet& data, std::string_view choice) {
  std::vector<std::string> items;
  for (std::size_t at = 0; at <= choice.size();) {
    const std::size_t comma = std::min(choice.find(',', at), choice.size());
    if (std::string item = name_key(choice.substr(at, comma - at)); !item.empty()) items.push_back(std::move(item));
    at = comma + 1;
  }
  if (items.empty()) throw std::invalid_argument("the list of classes to keep is empty");
  const auto keys = data.classes | std::views::transform(name_key) | std::ranges::to<std::vector>();

  std::vector<bool> kept(data.classes.size());
  const std::vector<int> named = match_names(items, data.classes);
  for (std::size_t i = 0; i < items.size(); ++i) {
    const std::vector<int> labels = named[i] >= 0 ? std::vector{named[i]} : labels_in_range(keys, items[i]);
    if (labels.empty()) {
      throw std::invalid_argument(
          fmt::format("'{}' matches none of the classes: {}", items[i], some_of(data.classes, 40)));
    }
    for (const int label : labels) kept[label] = true;
  }

  std::vector<std::size_t> dropped;
  for (std::size_t i = 0; i < data.samples.size(); ++i) {
    if (!kept[data.samples[i].label]) dropped.push_back(i);
  }
  drop_samples(data, dropped);
}

void find_signers(DataSet& data, const std::string& pattern) {
  const std::regex expression = compile(pattern);
  const bool in_path = pattern.contains('/');
  std::set<int> matched, unmatched;  // sources
  for (Sample& sample : data.samples) {
    const std::string text = in_path ? sample.path.lexically_normal() : sample.path.filename();
    std::smatch match;
    if (!std::regex_search(text, match, expression) || match.length(1) == 0) continue;
    sample.signer = trimmed(match.str(1));
    if (!is_utf8(sample.signer)) throw FileError(sample.path, "the signer in its name is not UTF-8");
    matched.insert(sample.source);
  }
  for (const Sample& sample : data.samples) {
    if (matched.empty() || (sample.signer.empty() && matched.contains(sample.source))) {
      throw FileError(sample.path,
                      fmt::format("its {} does not match the signer pattern '{}'", in_path ? "path" : "name", pattern));
    }
    if (!matched.contains(sample.source) && unmatched.insert(sample.source).second) {
      data.notes.push_back(fmt::format("Nothing in set {} matches the signer pattern", sample.source + 1));
    }
  }
  merge_signers(data);
}

void merge_signers(DataSet& data) {
  std::unordered_map<std::string, std::string> spellings;
  for (Sample& sample : data.samples) {
    sample.signer = spellings.try_emplace(signer_key(sample.signer), sample.signer).first->second;
  }
}

void check_labels(const DataSet& data) {
  refuse_shared_files(data);
  refuse_rival_folders(data);
}

void balance(DataSet& data, std::uint64_t seed) {
  check_labels(data);
  std::map<int, std::map<int, std::vector<std::size_t>>> sources;  // positions, by source and class
  for (std::size_t i = 0; i < data.samples.size(); ++i) {
    const Sample& sample = data.samples[i];
    if (sample.part <= Part::kTrain) sources[sample.source][sample.label].push_back(i);
  }

  Random random(seed, kBalanceStream);
  std::vector<std::size_t> dropped;
  for (auto& [source, classes] : sources) {
    const auto smallest = std::ranges::min_element(classes, {}, [](const auto& entry) { return entry.second.size(); });
    const auto size = std::ssize(smallest->second);
    const std::size_t dropped_before = dropped.size();
    for (auto& [label, positions] : classes) {
      shuffle(positions, random);
      dropped.insert(dropped.end(), positions.begin() + size, positions.end());
    }
    if (dropped.size() == dropped_before) continue;
    data.notes.push_back(fmt::format("Balanced set {} to {} a class, the size of '{}', which left out {}", source + 1,
                                     size, data.classes[smallest->first], dropped.size() - dropped_before));
  }
  drop_samples(data, dropped);
}

}  // namespace signet::io
