// Labelled photos or clips from the camera, in class folders that `train` reads.
#pragma once

#include <atomic>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tasks/live/rules.hpp"
#include "tasks/live/source.hpp"
#include "tasks/observer.hpp"

namespace signet::tasks::live {

struct RecordJob {
  std::string label;
  std::string signer;  // goes into the files' names, if given
  SourceChoice source;
  std::filesystem::path out;
  std::optional<int> count;       // by default 50 photos or 10 clips
  std::optional<Time> every;      // between photos; by default 0.2 s
  std::optional<Time> clip;       // the length of each; without it, photos are taken
  std::optional<Time> countdown;  // before the photos, or each clip; by default 3 s for a camera and none for a video
  std::optional<int> page_port;
  const std::atomic<bool>* stop = nullptr;
};

struct Recording {
  std::filesystem::path folder;
  std::vector<std::filesystem::path> files;
};

// Adds to what the class's folder holds, and replaces nothing. Throws if the camera fails, or nothing was recorded.
Recording record(const RecordJob& job, Observer& observer);

}  // namespace signet::tasks::live
