// A page that shows what a network does with one photo or clip. docs/inspect.md describes it.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "engine/device.hpp"
#include "tasks/observer.hpp"

namespace signet::tasks {

struct InspectJob {
  struct Save {
    std::string tensor;
    std::filesystem::path npy;
  };

  std::filesystem::path model_file, input, page;
  std::optional<std::string> label;  // the class to explain, if not the likeliest
  std::vector<Save> saves;
};

struct Inspection {
  std::string label;  // that the page explains; a detector has none
  double confidence = 0;
  int layers = 0;
  std::size_t page_bytes = 0;
};

Inspection inspect(const InspectJob& job, const Device& device, Observer& observer);

}  // namespace signet::tasks
