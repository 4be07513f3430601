// The flags that decide what training is given, which `data` and `compare` share with `train`. train.cpp defines them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/verbs.hpp"

namespace signet::cli {

struct JobFlags {
  std::string model;
  std::optional<std::string> weights, faces;
  NetworkFlags network;
  std::optional<bool> letterbox;
  tasks::TrainingJob job;
  // The recipe's defaults come with the model, which is known only once all flags are read.
  std::vector<std::function<void(TrainingRecipe&)>> changes;

  void add_split_flags(CLI::App& verb);
  void add_seed_flag(CLI::App& verb);
  void add_input_flags(CLI::App& verb);
  void add_augmentation_flags(CLI::App& verb);

  // Makes `job` follow the rest.
  void complete_job();
};

}  // namespace signet::cli
