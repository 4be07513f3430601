#include "tasks/compare.hpp"

#include <fmt/core.h>

#include <memory>

#include "cli/interruptible_console.hpp"
#include "cli/job_flags.hpp"
#include "cli/page_flags.hpp"
#include "cli/verbs.hpp"

namespace signet::cli {
namespace {

struct CompareFlags : JobFlags {
  tasks::Comparison comparison;
  std::optional<int> epochs;
  ComputeFlags compute;
};

void print_table(const std::vector<tasks::SystemResult>& results) {
  fmt::print("{:12} {:>8} {:>8} {:>8} {:>6} {:>8}  {}\n", "system", "accuracy", "top 5", "macro F1", "clips", "seconds",
             "Schorr's, on ChaLearn");
  for (const auto& [name, published, training, evaluation] : results) {
    fmt::print("{:12} {:8.4f} {:8.4f} {:8.4f} {:6} {:8.1f}  {}\n", name, evaluation.overall.accuracy(),
               evaluation.overall.top5_accuracy(), evaluation.macro_f1(), evaluation.overall.samples, training.seconds,
               published);
  }
}

Json to_json(const std::vector<tasks::SystemResult>& results, const Device& device) {
  Json json{{"device", device.name()}};
  for (const auto& [name, published, training, evaluation] : results) {
    json["systems"].push_back({{"name", name},
                               {"accuracy", evaluation.overall.accuracy()},
                               {"top5_accuracy", evaluation.overall.top5_accuracy()},
                               {"macro_f1", evaluation.macro_f1()},
                               {"samples", evaluation.overall.samples},
                               {"model_file", training.model_file},
                               {"seconds", training.seconds}});
  }
  return json;
}

void run(CompareFlags& flags) {
  flags.comparison.shared = flags.job;
  flags.comparison.shared.command = command_line();
  flags.comparison.adjust = [&](Architecture& architecture) {
    flags.network.apply_to(architecture);
    if (!flags.epochs) return;
    std::vector<Phase>& phases = architecture.training.phases;
    phases = {{.epochs = *flags.epochs, .rate = phases.back().rate}};
  };
  const Device device = flags.compute.open();
  InterruptibleConsole console("clips");
  const std::vector<tasks::SystemResult> results = tasks::compare_systems(flags.comparison, device, console);
  flags.compute.json ? print_json(to_json(results, device)) : print_table(results);
}

}  // namespace

void add_compare(CLI::App& program) {
  const auto flags = std::make_shared<CompareFlags>();
  tasks::TrainingJob& job = flags->job;
  CLI::App& verb = *program.add_subcommand("compare", "Train Schorr's three systems on the same clips, and score them");
  add_data_flags(verb, job.data);
  verb.add_option("--mobilenet", flags->comparison.mobilenet, "The model file of a trained MobileNet")->required();
  verb.add_option("--i3d", flags->comparison.i3d, "That of a flow I3D; without it, I3D learns from scratch");
  flags->add_split_flags(verb);
  verb.add_option("--out", job.out, "The folder for the three runs; by default a new one under runs/");
  verb.add_flag("--resume", job.resume, "Continue the comparison in --out, or the latest under runs/");
  add_pictures_flag(verb, job.pictures);
  flags->add_seed_flag(verb);
  add_size_flag(verb, flags->network.size);
  verb.add_option("--frames", flags->network.frames, "How many frames of a clip each network is given");
  verb.add_option("--epochs", flags->epochs, "For each system, in a single phase; by default its own recipe's");
  flags->compute.add_to(verb);
  verb.callback([flags] { run(*flags); });
}

}  // namespace signet::cli
