// The two verbs that use a camera.

#include "tasks/live/live.hpp"

#include <fmt/core.h>

#include <atomic>
#include <csignal>
#include <memory>
#include <sstream>

#include "cli/console.hpp"
#include "cli/stop_signal.hpp"
#include "cli/verbs.hpp"
#include "tasks/live/record.hpp"

namespace signet::cli {
namespace {

namespace live = tasks::live;

// A reader that goes away is an error like any other, so that the controller is still told.
const std::atomic<bool>* stop_on_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) std::signal(number, ask_to_stop);
  std::signal(SIGPIPE, SIG_IGN);
  return &stop_asked;
}

// `form` is such as "WIDTHxHEIGHT".
std::vector<int> whole_numbers(const std::string& text, char separator, const char* flag, const std::string& form) {
  std::istringstream fields(text + separator);
  std::vector<int> numbers(std::ranges::count(form, separator) + 1);
  for (int& number : numbers) {
    if (!(fields >> number) || number < 0 || fields.get() != separator) fields.setstate(std::ios::failbit);
  }
  if (!fields || fields.peek() != EOF) throw CLI::ValidationError(flag, fmt::format("'{}' is not {}", text, form));
  return numbers;
}

void add_source_flags(CLI::App& verb, live::SourceChoice& source, std::optional<int>& page_port) {
  verb.add_option("--source", source.name, "A camera, such as /dev/video0 or 0, or a video; leave it out for a list");
  verb.add_option_function<std::string>(
      "--capture",
      [&source](const std::string& text) {
        const std::vector<int> sides = whole_numbers(text, 'x', "--capture", "WIDTHxHEIGHT");
        source.capture = {sides[0], sides[1]};
      },
      "Ask the camera for frames of this size, such as 640x480");
  verb.add_option("--rate", source.rate, "Ask the camera for this many frames a second")->check(CLI::Range(1, 1000));
  verb.add_option_function<std::string>(
      "--region",
      [&source](const std::string& text) {
        const std::vector<int> at = whole_numbers(text, ',', "--region", "LEFT,TOP,WIDTH,HEIGHT");
        source.region = {at[0], at[1], {at[2], at[3]}};
      },
      "Keep only this part of each frame: LEFT,TOP,WIDTH,HEIGHT in pixels, not mirrored");
  verb.add_option("--page", page_port, "Show the camera on a page at this port of 127.0.0.1; 0 takes a free one")
      ->check(CLI::Range(0, 65535));
}

void add_seconds(CLI::App& verb, const char* name, const std::function<void(live::Time)>& set, double least,
                 const char* help) {
  const auto check_and_set = [=](double value) {
    if (!(value >= least && value <= 600)) throw CLI::ValidationError(name, fmt::format("must be {} to 600", least));
    set(live::from_seconds(value));
  };
  verb.add_option_function<double>(name, check_and_set, help)->type_name("SECONDS");
}

// An unset variable in a script must not quietly leave out the controller or its actions.
std::string not_empty(const std::string& text) { return text.empty() ? "is empty" : ""; }

struct LiveFlags {
  live::LiveJob job;
  std::string model_file, actions, truth, pace;
  ComputeFlags compute;
};

void run(LiveFlags& flags) {
  live::LiveJob& job = flags.job;
  job.model_file = flags.model_file;
  job.fp8 = flags.compute.precision == "fp8";
  job.actions = flags.actions;
  job.truth = flags.truth;
  // A robot or a person at the other end needs the video's own pace.
  job.source.real_time = flags.pace.empty() ? !job.controller.empty() || job.page_port : flags.pace == "real-time";
  job.stop = stop_on_signals();
  Console console;
  live::run_live(job, flags.compute.open(), console);
}

struct RecordFlags {
  live::RecordJob job;
  std::string out;
  bool json = false;
};

void run(RecordFlags& flags) {
  live::RecordJob& job = flags.job;
  job.out = flags.out;
  job.source.real_time = job.page_port.has_value();
  job.stop = stop_on_signals();
  Console console;
  const auto [folder, files] = live::record(job, console);
  if (flags.json) {
    return print_json({{"folder", folder}, {"files", std::vector<std::string>(files.begin(), files.end())}});
  }
  fmt::print("Recorded {} {}{} in {}\n", files.size(), job.clip ? "clip" : "photo", files.size() == 1 ? "" : "s",
             folder.native());
}

}  // namespace

void add_live(CLI::App& program) {
  const auto flags = std::make_shared<LiveFlags>();
  live::LiveJob& job = flags->job;
  CLI::App& verb = *program.add_subcommand("live", "Give robot commands, or name signs, from a camera, as JSON lines");
  verb.add_option("MODEL_FILE", flags->model_file, "A .safetensors file that train wrote")->required();
  add_source_flags(verb, job.source, job.page_port);
  verb.add_option("--actions", flags->actions, "A TOML file of what each label does, such as examples/robot.toml")
      ->check(not_empty);
  verb.add_flag("--armed", job.armed, "Give commands from the start, without waiting for the arming signs");
  verb.add_option("--send", job.controller, "Also write each action's text to the TCP controller at HOST:PORT")
      ->check(not_empty);
  verb.add_option("--pace", flags->pace, "For a video; by default real-time with --send or --page, and otherwise fast")
      ->check(CLI::IsMember({"fast", "real-time"}));
  verb.add_option("--truth", flags->truth, "Score the commands against this CSV file of label, start and end")
      ->check(not_empty);
  flags->compute.add_to(verb);
  verb.callback([flags] { run(*flags); });
}

void add_record(CLI::App& program) {
  const auto flags = std::make_shared<RecordFlags>();
  live::RecordJob& job = flags->job;
  CLI::App& verb = *program.add_subcommand("record", "Capture labelled photos or clips from a camera, for train");
  verb.add_option("LABEL", job.label, "The class; none is for idle scenes")->required();
  add_source_flags(verb, job.source, job.page_port);
  verb.add_option("--out", flags->out, "The folder of class folders, which is added to")->required();
  verb.add_option("--signer", job.signer, "Put this person's name in the files' names");
  verb.add_option("--count", job.count, "How many; by default 50 photos or 10 clips")->check(CLI::Range(1, 100'000));
  add_seconds(verb, "--every", [&job](live::Time time) { job.every = time; }, 0, "Between photos; by default 0.2");
  add_seconds(verb, "--clip", [&job](live::Time time) { job.clip = time; }, 0.1, "Record clips of this length");
  add_seconds(
      verb, "--countdown", [&job](live::Time time) { job.countdown = time; }, 0,
      "Before the photos, or each clip; by default 3 for a camera");
  add_json_flag(verb, flags->json);
  verb.callback([flags] { run(*flags); });
}

}  // namespace signet::cli
