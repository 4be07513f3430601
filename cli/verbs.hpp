// Each verb adds its flags to the program, with a callback that calls a task and prints the result.
#pragma once

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "engine/device.hpp"
#include "tasks/data_choice.hpp"
#include "tasks/train.hpp"

namespace signet::cli {

void add_demo(CLI::App& program);
void add_doctor(CLI::App& program);
void add_summary(CLI::App& program);
void add_data(CLI::App& program);
void add_train(CLI::App& program);
void add_eval(CLI::App& program);
void add_compare(CLI::App& program);
void add_overlay(CLI::App& program);
void add_predict(CLI::App& program);
void add_convert(CLI::App& program);
void add_export(CLI::App& program);
void add_profile(CLI::App& program);
void add_flow(CLI::App& program);
void add_inspect(CLI::App& program);
void add_live(CLI::App& program);
void add_record(CLI::App& program);
void add_faces(CLI::App& program);

using Json = nlohmann::ordered_json;

// As the program was called.
std::vector<std::string>& command_line();

// One line on standard output.
void print_json(const Json& json);

// The flags of every verb that computes.
struct ComputeFlags {
  std::string device = "auto";
  std::string precision;
  bool json = false;

  void add_to(CLI::App& verb);
  // Says on standard error which device it is.
  Device open() const;
};

// The flags that change the size of a network, or what it takes of a clip.
struct NetworkFlags {
  std::optional<int> size;
  std::optional<double> width;
  std::optional<int> frames;
  std::string stream, flow_preset;

  void add_to(CLI::App& verb);
  void apply_to(Architecture& architecture) const;
};

void add_json_flag(CLI::App& verb, bool& json);
void add_size_flag(CLI::App& verb, std::optional<int>& size);
void add_data_flags(CLI::App& verb, tasks::DataChoice& choice);

Json to_json(const tasks::TrainingResult& result, const Device& device);
void print(const tasks::TrainingResult& result);

}  // namespace signet::cli
