#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tasks/photo_store.hpp"
#include "tasks/train.hpp"

namespace signet::tasks {

// The photos of a run, read, balanced and split. Files are named by their positions in the store.
struct TrainingData {
  io::DataSet set;
  PhotoStore store;
  std::string split;  // how, in a few words
  std::vector<int> train, val;
  std::vector<std::int32_t> labels;
};

TrainingData prepare_data(const TrainingJob& job, const Device& device, Observer& observer);

}  // namespace signet::tasks
