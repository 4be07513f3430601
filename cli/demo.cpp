#include "tasks/demo.hpp"

#include <fmt/core.h>

#include <memory>

#include "cli/console.hpp"
#include "cli/verbs.hpp"

namespace signet::cli {
namespace {

struct DemoFlags {
  std::string out;
  ComputeFlags compute;
};

void run(const DemoFlags& flags) {
  const Device device = flags.compute.open();
  Console console;
  const tasks::DemoResult result = tasks::run_demo(flags.out, device, console);
  if (flags.compute.json) {
    Json json = to_json(result.training, device);
    json["unseen_accuracy"] = result.unseen.accuracy();
    json["synthetic"] = true;
    return print_json(json);
  }
  print(result.training);
  fmt::print("On {} synthetic hands that it never saw: accuracy {:.4f}\n", result.unseen.samples,
             result.unseen.accuracy());
  for (const auto& [photo, label, confidence] : result.guesses)
    fmt::print("  {}\t{}\t{:.3f}\n", photo.string(), label, confidence);
  fmt::print("Next, train on your own folders of photos: signet train asl-cnn PHOTOS\n");
}

}  // namespace

void add_demo(CLI::App& program) {
  const auto flags = std::make_shared<DemoFlags>();
  CLI::App& verb =
      *program.add_subcommand("demo", "Train, evaluate and predict on synthetic hands that Signet draws itself");
  verb.add_option("--out", flags->out, "The folder for the photos and the run; by default a new one under runs/");
  flags->compute.add_to(verb);
  verb.callback([flags] { run(*flags); });
}

}  // namespace signet::cli
