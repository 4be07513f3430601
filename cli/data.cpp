#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "cli/console.hpp"
#include "cli/job_flags.hpp"
#include "cli/page_flags.hpp"
#include "tasks/reports/data_check.hpp"
#include "tasks/reports/preview.hpp"
#include "tasks/reports/usual_model.hpp"
#include "tasks/samples/sample_reader.hpp"

namespace signet::cli {
namespace {

struct DataFlags : JobFlags {
  std::string page;
  std::optional<int> count;
  ComputeFlags compute;

  void add_to(CLI::App& verb) {
    add_data_flags(verb, job.data);
    verb.add_option("--model", model,
                    "The network that the data is for; by default asl-cnn for photos, i3d for videos, yolo-face for "
                    "boxes and vgg16 with --faces. Folders of frames need --model i3d");
    add_seed_flag(verb);
    add_input_flags(verb);
    compute.add_to(verb);
  }

  // Returns what the samples are.
  const char* complete() {
    if (model.empty() && weights) model = weights::ModelFile(*weights).architecture().name;
    if (model.empty()) model = faces ? "vgg16" : tasks::usual_model_for(job.data.sources);
    complete_job();
    // As train does, this refuses an input that the network, or its starting weights, cannot take.
    Model headless(job.architecture, {}, job.architecture.input, Device::open("cpu"));
    if (job.weights) job.weights->load_body(headless);
    return tasks::medium_of(job.architecture.input, job.data.sources) == io::Medium::kClips ? "clips" : "photos";
  }
};

void print_counts(const char* heading, const std::vector<tasks::Count>& counts, std::size_t most) {
  if (counts.empty()) return;
  fmt::print("\n{:>8} {:>8} {:>8} {:>8}  {}\n", "train", "val", "test", "all", heading);
  for (const tasks::Count& count : std::span(counts).first(std::min(most, counts.size()))) {
    fmt::print("{:8} {:8} {:8} {:8}  {}\n", count.in(io::Part::kTrain), count.in(io::Part::kVal),
               count.in(io::Part::kTest), count.total(), count.name);
  }
  if (counts.size() > most) fmt::print("{:37}and {} more\n", "", counts.size() - most);
}

void print(const tasks::DataCheck& check) {
  constexpr std::size_t kMany = 50, kFew = 5;
  fmt::print("{} usable {}s{}\n", check.samples, check.noun(), check.split.empty() ? "" : ", split " + check.split);
  print_counts(check.counts_boxes ? "class of box" : "class", check.classes, kMany);
  print_counts("signer", check.signers, kMany);
  print_counts("size", check.sizes, kFew);
  print_counts("frames a second", check.rates, kFew);
  print_counts("seconds", check.lengths, kMany);
  if (check.flaws.empty()) fmt::print("\nNo problems\n");
  for (const auto& [flaw, stops_training, problems] : check.flaws) {
    fmt::print("\n{}: {}. {}\n", text_of(flaw).title, problems.size(), text_of(flaw).advice);
    const std::size_t shown = std::min(stops_training ? kMany : kFew, problems.size());
    for (const tasks::DataProblem& problem : std::span(problems).first(shown)) fmt::print("  {}\n", problem.message);
    if (shown < problems.size()) fmt::print("  and {} more, which --json lists\n", problems.size() - shown);
  }
}

void run_check(DataFlags& flags) {
  Console console(flags.complete());
  const Device device = flags.job.architecture.input.faces ? flags.compute.open() : Device::open("cpu");
  const tasks::DataCheck check = tasks::check_data(flags.job, device, console);
  for (const std::string& note : check.notes) console.note(note);
  if (!flags.page.empty()) tasks::write_report(flags.page, check, flags.job.pictures);
  flags.compute.json ? fmt::print("{}\n", tasks::to_json(check)) : print(check);
  if (std::ranges::any_of(check.flaws, &tasks::FlawFound::stops_training)) throw CLI::RuntimeError();
}

void run_preview(DataFlags& flags) {
  const char* unit = flags.complete();
  const Architecture& architecture = flags.job.architecture;
  const Device device = flags.compute.open();
  Console console(unit);
  const int count = flags.count.value_or(unit == std::string_view("clips") ? 6 : 16);
  const int shown = tasks::write_preview(flags.page, flags.job, count, device, console);
  if (!flags.compute.json)
    return fmt::print("{} {} as {} will see them: {}\n", shown, unit, architecture.name, flags.page);
  print_json({{"page", flags.page}, {"model", architecture.name}, {"samples", shown}, {"device", device.name()}});
}

void add_check(CLI::App& data) {
  const auto flags = std::make_shared<DataFlags>();
  CLI::App& verb = *data.add_subcommand("check", "Count a data set, and find bad, repeated and leaking files");
  flags->add_to(verb);
  flags->add_split_flags(verb);
  add_page_flag(verb, "--report", flags->page, "Also write the results as a page");
  add_pictures_flag(verb, flags->job.pictures);
  verb.callback([flags] { run_check(*flags); });
}

void add_preview(CLI::App& data) {
  const auto flags = std::make_shared<DataFlags>();
  CLI::App& verb = *data.add_subcommand("preview", "Show what the network will see, augmentation included");
  flags->add_to(verb);
  add_page_flag(verb, "--out", flags->page, "The page to write")->required();
  verb.add_option("--count", flags->count, "How many samples; by default 16 photos or 6 clips")
      ->check(CLI::Range(1, 200));
  flags->add_augmentation_flags(verb);
  verb.callback([flags] { run_preview(*flags); });
}

}  // namespace

void add_data(CLI::App& program) {
  CLI::App& data = *program.add_subcommand("data", "Check a data set, or preview what a network will see of it");
  data.require_subcommand(1);
  add_check(data);
  add_preview(data);
}

}  // namespace signet::cli
