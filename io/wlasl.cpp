// The indexes of WLASL (Li et al., 2020). Its videos are gathered from the web, so every copy of it lacks some.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "io/bounded_json.hpp"
#include "io/file.hpp"
#include "io/folder_tree.hpp"
#include "io/lines.hpp"
#include "io/listing.hpp"
#include "io/names.hpp"

namespace signet::io {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using Videos = std::map<std::string, fs::path>;  // by name, without the extension

constexpr std::size_t kMaxIndexBytes = std::size_t{128} << 20;  // the published one has 12 MB
constexpr const char* kFullIndex = "WLASL_v0.3.json";
constexpr double kFrameRate = 25;
constexpr std::size_t kYouTubeIdLength = 11;

Videos videos_in(const fs::path& beside, std::initializer_list<const char*> folders) {
  Videos videos;
  for (const char* name : folders) {
    std::vector<std::string> notes;
    if (std::error_code ignored; !fs::is_directory(beside / name, ignored)) continue;
    for (const fs::path& file : read_folder_tree(beside / name, notes).all_files()) videos.emplace(file.stem(), file);
  }
  return videos;
}

fs::path find(const Videos& videos, const std::string& name) {
  const auto found = videos.find(name);
  return found == videos.end() ? fs::path() : found->second;
}

std::string text_of(const json& value) {
  return value.is_number_integer() ? std::to_string(value.get<std::int64_t>()) : value.get<std::string>();
}

Part part_of(const json& name) {
  const Part part = part_named(text_of(name));
  if (part != Part::kUnassigned) return part;
  throw std::runtime_error(fmt::format("the split {} is none of train, val and test", excerpt(text_of(name))));
}

// Frames count from 1, the last belongs to the sign, and a last of -1 is the video's.
Span span_of(const json& instance) {
  const double first = instance.value("frame_start", 1.0), last = instance.value("frame_end", -1.0);
  const Span span{std::max(first - 1, 0.0) / kFrameRate, last > 0 ? last / kFrameRate : Span{}.end};
  if (span.start < span.end) return span;
  throw std::runtime_error(fmt::format("video {} ends before it starts", excerpt(text_of(instance.at("video_id")))));
}

// Frames count in the downloads, not in the videos cut from them.
void seek_download(Listed& sample, const json& instance, const Videos& downloads) {
  const std::string url = instance.value("url", "");
  const bool is_shared = url.contains("youtu") && url.size() > kYouTubeIdLength;
  sample.path =
      find(downloads, is_shared ? url.substr(url.size() - kYouTubeIdLength) : text_of(instance.at("video_id")));
  if (!sample.path.empty()) sample.span = span_of(instance);
}

json read_json(const fs::path& path) { return parse_bounded_json(read_file(path, kMaxIndexBytes)); }

// WLASL_v0.3.json: the instances of each gloss.
std::vector<Listed> read_glosses(const json& index, const Videos& cut, const Videos& downloads) {
  std::vector<Listed> samples;
  for (const json& entry : index) {
    for (const json& instance : entry.at("instances")) {
      const std::string id = text_of(instance.at("video_id"));
      const std::string signer = instance.contains("signer_id") ? text_of(instance["signer_id"]) : "";
      Listed sample{find(cut, id), text_of(entry.at("gloss")), signer, part_of(instance.at("split"))};
      if (sample.path.empty()) seek_download(sample, instance, downloads);
      samples.push_back(std::move(sample));
    }
  }
  return samples;
}

// By the id of their video. None, if the file is absent.
std::map<std::string, json> read_instances(const fs::path& path) {
  std::map<std::string, json> instances;
  if (std::error_code ignored; !fs::exists(path, ignored)) return instances;
  naming_the_file(path, [&] {
    for (const json& entry : read_json(path)) {
      for (const json& instance : entry.at("instances")) instances.emplace(text_of(instance.at("video_id")), instance);
    }
  });
  return instances;
}

// Each line is a class's number and its gloss.
std::map<std::string, std::string> read_class_list(const fs::path& path) {
  std::map<std::string, std::string> glosses;
  if (std::error_code ignored; !fs::exists(path, ignored)) return glosses;
  const std::string text = read_file(path, kMaxIndexBytes);
  naming_the_file(path, [&] {
    for (Lines lines(text); lines.next();) {
      const std::string_view number = lines.text().substr(0, lines.text().find_first_of(" \t"));
      const std::string_view gloss = trimmed(lines.text().substr(number.size()));
      if (!is_whole_number(number) || gloss.empty() || !is_utf8(gloss)) lines.refuse("is not a number and a gloss");
      glosses.emplace(number, gloss);
    }
  });
  return glosses;
}

// nslt_100.json and the like: the split and the number of the class of each cut video. Only the full index knows which
// download that is cut from.
std::vector<Listed> read_subset(const json& index, const Videos& cut, const Videos& downloads, const fs::path& folder) {
  const fs::path class_list = folder / "wlasl_class_list.txt";
  const std::map<std::string, std::string> glosses = read_class_list(class_list);
  const auto instances = downloads.empty() ? std::map<std::string, json>() : read_instances(folder / kFullIndex);
  std::vector<Listed> samples;
  for (const auto& [id, entry] : index.items()) {
    const std::string number = text_of(entry.at("action").at(0));
    if (!glosses.empty() && !glosses.contains(number)) throw FileError(class_list, "has no class " + excerpt(number));
    samples.push_back({find(cut, id), glosses.empty() ? number : glosses.at(number), "", part_of(entry.at("subset"))});
    if (samples.back().path.empty() && instances.contains(id))
      seek_download(samples.back(), instances.at(id), downloads);
  }
  return samples;
}

void note_unlisted(const Videos& cut, const std::vector<Listed>& samples, std::vector<std::string>& notes) {
  std::set<std::string> listed;
  for (const Listed& sample : samples) listed.insert(sample.path);
  std::vector<std::string> unlisted;
  for (const auto& [name, path] : cut) {
    if (!listed.contains(path)) unlisted.push_back(path);
  }
  if (!unlisted.empty()) notes.push_back("Left out as videos that the index does not list: " + some_of(unlisted));
}

}  // namespace

std::vector<Listed> read_wlasl_index(const fs::path& path, std::vector<std::string>& notes) {
  const fs::path folder = path.parent_path();
  const Videos cut = videos_in(folder, {"videos", "WLASL2000"}),
               downloads = videos_in(folder, {"raw_videos_mp4", "raw_videos"});
  std::vector<Listed> samples;
  try {
    const json index = read_json(path);
    samples = index.is_array() ? read_glosses(index, cut, downloads) : read_subset(index, cut, downloads, folder);
  } catch (const json::exception& error) {
    throw FileError(path, fmt::format("is not an index of WLASL: {}", error.what()));
  }
  if (std::ranges::any_of(samples, [](const Listed& sample) { return trimmed(sample.label).empty(); })) {
    throw FileError(path, "has a gloss with no name");
  }
  const auto absent = std::ranges::count_if(samples, [](const Listed& sample) { return sample.path.empty(); });
  if (absent == std::ssize(samples)) {
    throw FileError(path, fmt::format("has none of its videos beside it, in videos/, WLASL2000/ or raw_videos/. To "
                                      "find them in the last, a subset needs {} beside it",
                                      kFullIndex));
  }
  if (absent > 0) {
    notes.push_back(fmt::format("{} of the {} videos that {} lists are absent", absent, samples.size(), path.native()));
  }
  note_unlisted(cut, samples, notes);
  return samples;
}

}  // namespace signet::io
