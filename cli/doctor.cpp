#include "tasks/doctor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <set>

#include "cli/verbs.hpp"
#include "kernels/device.hpp"
#include "tasks/version.hpp"

namespace signet::cli {
namespace {

void print_report(const kernels::CudaSurvey& survey, const Device& device,
                  const std::vector<tasks::KernelCheck>& checks) {
  fmt::print("Signet {}, {}\n", version(), survey.build);
  if (survey.devices.empty()) fmt::print("No GPU: {}\n", survey.why_none);
  for (const auto& [name, description, tier] : survey.devices)
    fmt::print("{}: {}, {} kernels\n", name, description, name_of(tier));
  fmt::print("Forward and backward on {}:\n", device.description());
  for (const auto& [layer, launched, right] : checks) {
    fmt::print("  {:<5} {}: {}\n", right ? "right" : "WRONG", layer,
               fmt::join(std::set(launched.begin(), launched.end()), ", "));
  }
}

Json to_json(const kernels::CudaSurvey& survey, const Device& device, const std::vector<tasks::KernelCheck>& checks) {
  Json json{{"version", version()},
            {"build", survey.build},
            {"device", device.name()},
            {"tier", name_of(device.backend().info().tier)},
            {"precision", to_string(device.precision())},
            {"gpus", Json::array()}};
  for (const auto& [name, description, tier] : survey.devices) {
    json["gpus"].push_back({{"name", name}, {"description", description}, {"tier", name_of(tier)}});
  }
  if (survey.devices.empty()) json["why_no_gpu"] = survey.why_none;
  for (const auto& [layer, launched, right] : checks)
    json["checks"].push_back({{"layer", layer}, {"kernels", launched}, {"right", right}});
  return json;
}

void run(const ComputeFlags& flags) {
  const kernels::CudaSurvey survey = kernels::survey_cuda();
  const Device device = flags.open();
  const std::vector<tasks::KernelCheck> checks = tasks::check_kernels(device);
  flags.json ? print_json(to_json(survey, device, checks)) : print_report(survey, device, checks);
  if (!std::ranges::all_of(checks, &tasks::KernelCheck::right)) {
    throw std::runtime_error("some kernels give wrong results on " + device.name());
  }
}

}  // namespace

void add_doctor(CLI::App& program) {
  const auto flags = std::make_shared<ComputeFlags>();
  CLI::App& verb = *program.add_subcommand("doctor", "Show the build and the devices, and check a few kernels");
  flags->add_to(verb);
  verb.callback([flags] { run(*flags); });
}

}  // namespace signet::cli
