#include "tasks/flow.hpp"

#include <fmt/core.h>

#include <chrono>
#include <cmath>
#include <csignal>
#include <map>
#include <memory>

#include "cli/console.hpp"
#include "cli/outputs.hpp"
#include "cli/stop_signal.hpp"
#include "cli/verbs.hpp"
#include "io/file.hpp"
#include "io/names.hpp"
#include "tasks/flow/flow_folder.hpp"

namespace signet::cli {
namespace {

namespace fs = std::filesystem;
using io::FlowFormat;

const std::map<std::string, FlowFormat>& formats() {
  static const std::map<std::string, FlowFormat> named = {{"npy", FlowFormat::kNpy},
                                                          {"flo", FlowFormat::kFlo},
                                                          {"png", FlowFormat::kPicture},
                                                          {"mp4", FlowFormat::kVideo},
                                                          {"denseflow", FlowFormat::kDenseflow}};
  return named;
}

struct FlowFlags {
  std::vector<std::string> inputs;
  std::string out, format, truth, size;
  std::string preset = "default";
  std::vector<std::function<void(FlowSettings&)>> changes;  // to the preset, whatever the order of the flags
  std::optional<float> bound;
  io::Sampling sampling;
  ComputeFlags compute;
};

// The first Ctrl-C lets the job remove its temporary files.
void stop_on_signals() {
  for (const int signal : {SIGINT, SIGTERM}) {
    if (std::signal(signal, ask_to_stop) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

io::Sizing sizing_of(const std::string& size) {
  const auto side = [&](const std::string& text) {
    if (io::is_whole_number(text) && text.size() < 6 && std::stoi(text) > 0) return std::stoi(text);
    throw std::invalid_argument(
        fmt::format("--size is a short side such as 256, or a size such as 340x256, not {}", size));
  };
  if (size.empty()) return {};
  const std::size_t by = size.find_first_of("xX");
  if (by == std::string::npos) return {.short_side = side(size)};
  return {.exact = {side(size.substr(0, by)), side(size.substr(by + 1))}};
}

FlowFormat format_of(const FlowFlags& flags, bool many_clips) {
  const std::optional<FlowFormat> of_file = io::flow_format_of(flags.out);
  if (many_clips && of_file)
    throw std::invalid_argument("for a folder of clips, --out is a folder: choose with --format");
  if (flags.format.empty()) {
    if (of_file) return *of_file;
    if (flags.bound && (many_clips || !fs::path(flags.out).has_extension())) return FlowFormat::kDenseflow;
    if (many_clips || flags.out.empty()) return FlowFormat::kNpy;
    throw std::invalid_argument(
        "--out must end in .npy, .flo, .png, .jpg, .mp4, .mov, .mkv or .avi, or be a folder with --format");
  }
  const FlowFormat format = formats().at(flags.format);
  const bool needs_file = !many_clips && (format == FlowFormat::kNpy || format == FlowFormat::kVideo);
  if (of_file ? *of_file != format : needs_file) {
    throw std::invalid_argument(fmt::format("--format {} does not suit --out {}", flags.format, flags.out));
  }
  return format;
}

tasks::FlowJob job_of(const FlowFlags& flags, bool many_clips) {
  if (many_clips && !flags.truth.empty()) throw std::invalid_argument("--truth is for one pair, not a folder of clips");
  if (flags.out.empty() && flags.truth.empty())
    throw std::invalid_argument("--out is required, unless --truth is given");
  const FlowFormat format = format_of(flags, many_clips);
  if (flags.bound && (format == FlowFormat::kNpy || format == FlowFormat::kFlo)) {
    throw std::invalid_argument(
        "--bound is for pictures, videos and denseflow's frames: .npy and .flo are not clipped");
  }
  if (flags.bound && std::isnan(*flags.bound)) throw std::invalid_argument("--bound must be a number");
  return {flags.sampling, sizing_of(flags.size), {flags.out, format, flags.bound}, flags.truth, &stop_asked};
}

// Nothing, unless the input is a folder that holds clips rather than being one.
std::optional<std::vector<fs::path>> clips_under(const FlowFlags& flags, Console& console) {
  const fs::path root = flags.inputs.front();
  if (std::error_code ignored; flags.inputs.size() > 1 || !fs::is_directory(root, ignored)) return std::nullopt;
  std::vector<std::string> notes;
  std::vector<fs::path> clips = io::list_clips(root, notes);
  for (const std::string& note : notes) console.note(note);
  if (clips == std::vector{root}) return std::nullopt;
  return clips;
}

Json to_json(const tasks::FlowResult& result) {
  Json json = {{"pairs", result.pairs}, {"width", result.size.width}, {"height", result.size.height}};
  if (result.endpoint_error) json["endpoint_error"] = *result.endpoint_error;
  return json;
}

Json to_json(const tasks::FolderFlowResult& result) {
  return {{"pairs", result.pairs}, {"computed", result.computed}, {"kept", result.kept}, {"problems", result.problems}};
}

void print(const tasks::FlowResult& result, const std::string& out, double seconds) {
  fmt::print("{} {} of {}x{} in {:.2f} s{}\n", result.pairs, result.pairs == 1 ? "pair" : "pairs", result.size.width,
             result.size.height, seconds, out.empty() ? "" : ": " + out);
  if (result.endpoint_error) fmt::print("Endpoint error: {:.4f} pixels\n", *result.endpoint_error);
}

void print(const tasks::FolderFlowResult& result, const std::string& out, double seconds) {
  fmt::print("{} clips computed, {} kept and {} failed in {:.2f} s; {} pairs: {}\n", result.computed, result.kept,
             result.problems.size(), seconds, result.pairs, out);
}

void run(const FlowFlags& flags, const CLI::App& verb) {
  const auto started = std::chrono::steady_clock::now();
  // What the other flags mean depends on what the input is.
  for (const std::string& input : flags.inputs) {
    if (std::error_code error; !fs::exists(fs::status(input, error))) {
      throw io::FileError(input, "cannot be read: " + error.message());
    }
  }
  if (verb.count("--folder-fps") > 0 && !fs::is_directory(flags.inputs.front())) {
    throw std::invalid_argument("--folder-fps is for folders of frames; --fps samples a video");
  }
  Console listing;
  const auto clips = clips_under(flags, listing);
  const tasks::FlowJob job = job_of(flags, clips.has_value());
  FlowSettings settings = flow_preset(flags.preset);
  for (const auto& change : flags.changes) change(settings);
  const Device device = flags.compute.open();
  tasks::FlowDevice solver(device, settings, tasks::pace_for(device));

  const auto report = [&](const auto& result) {
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
    if (!flags.compute.json) return print(result, flags.out, seconds);
    Json json = to_json(result);
    json.update({{"out", flags.out}, {"device", device.name()}, {"seconds", seconds}});
    print_json(json);
  };
  if (flags.inputs.size() == 2) return report(tasks::flow_of_photos(solver, flags.inputs[0], flags.inputs[1], job));
  stop_on_signals();
  Console console(clips ? "clips" : "pairs");
  if (!clips) return report(tasks::flow_of_clip(solver, flags.inputs[0], job, console));

  // A clip that cannot be read does not stop the others, but it does fail the command.
  const tasks::FolderFlowResult result = tasks::flow_of_folder(solver, flags.inputs[0], *clips, job, console);
  for (const std::string& problem : result.problems) console.note("signet: " + problem);
  report(result);
  if (!result.problems.empty()) throw CLI::RuntimeError();
}

template <class Value>
void add_parameter(CLI::App& verb, FlowFlags& flags, const char* name, Value FlowSettings::* field, const char* help) {
  const auto remember = [&flags, field](const Value& value) {
    flags.changes.push_back([field, value](FlowSettings& settings) { settings.*field = value; });
  };
  verb.add_option_function<Value>(name, remember, help)->group("TV-L1");
}

void add_parameters(CLI::App& verb, FlowFlags& flags) {
  verb.add_option("--preset", flags.preset, "The settings that the flags below change")
      ->check(CLI::IsMember(flow_preset_names()))
      ->capture_default_str()
      ->group("TV-L1");
  add_parameter(verb, flags, "--lambda", &FlowSettings::lambda,
                "The weight of matching brightness, against smoothness");
  add_parameter(verb, flags, "--theta", &FlowSettings::theta, "How loosely the matching and the smooth flow are tied");
  add_parameter(verb, flags, "--tau", &FlowSettings::tau, "The step of the dual variables");
  add_parameter(verb, flags, "--scales", &FlowSettings::scales, "The most levels in the pyramid");
  add_parameter(verb, flags, "--scale-step", &FlowSettings::scale_step, "A level's size, as a share of the one before");
  add_parameter(verb, flags, "--least-side", &FlowSettings::least_side, "The shortest side of a level");
  add_parameter(verb, flags, "--antialias", &FlowSettings::antialias, "Blur a level as it is shrunk");
  add_parameter(verb, flags, "--warps", &FlowSettings::warps, "Warps for each level");
  add_parameter(verb, flags, "--rounds", &FlowSettings::rounds, "The most rounds for each warp");
  add_parameter(verb, flags, "--iterations", &FlowSettings::iterations, "Iterations for each round");
  add_parameter(verb, flags, "--epsilon", &FlowSettings::epsilon, "End a warp at this change, in pixels; 0 is never");
  add_parameter(verb, flags, "--median", &FlowSettings::median, "The median filter's side: 3, 5, or 1 for none");
  add_parameter(verb, flags, "--black-outside", &FlowSettings::black_outside, "Match against black beyond the frame");
}

void add_sampling(CLI::App& verb, io::Sampling& sampling) {
  verb.add_option("--frames", sampling.frames, "Take this many frames, at even times, instead of each one")
      ->check(CLI::Range(2, io::kMaxClipFrames));
  verb.add_option("--fps", sampling.rate, "Take this many frames a second")
      ->check(CLI::Range(0.001, 1e6))
      ->excludes("--frames");
  verb.add_option("--start", sampling.start, "In seconds from the first frame");
  verb.add_option("--end", sampling.end, "In seconds from the first frame");
  verb.add_option("--folder-fps", sampling.folder_rate, "The rate of a folder of frames")->capture_default_str();
}

}  // namespace

void add_flow(CLI::App& program) {
  const auto flags = std::make_shared<FlowFlags>();
  CLI::App& verb = *program.add_subcommand("flow", "Compute TV-L1 optical flow");
  verb.add_option("INPUT", flags->inputs, "Two photos, a video, a folder of frames, or a folder of such clips")
      ->required()
      ->expected(1, 2);
  verb.add_option("--out", flags->out, "A .npy or .flo file, a colour-wheel .png or .mp4, or a folder")
      ->check(why_not_writable);
  verb.add_option("--format", flags->format, "What goes into a folder: by default npy, or denseflow with --bound")
      ->transform(CLI::IsMember(formats(), CLI::ignore_case));
  verb.add_option("--bound", flags->bound, "The longest motion that 8-bit outputs tell apart, in pixels: usually 20")
      ->check(CLI::Range(0.001, 1e6));
  verb.add_option("--truth", flags->truth, "A .flo file of the true flow, to print the endpoint error");
  verb.add_option("--size", flags->size, "Scale frames first: to a short side such as 256, or to WIDTHxHEIGHT");
  add_sampling(verb, flags->sampling);
  flags->compute.add_to(verb);
  add_parameters(verb, *flags);
  verb.callback([flags, &verb] { run(*flags, verb); });
}

}  // namespace signet::cli
