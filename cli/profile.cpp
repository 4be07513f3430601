#include "tasks/profile.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "cli/outputs.hpp"
#include "cli/verbs.hpp"
#include "engine/fp8.hpp"
#include "tasks/fp8.hpp"
#include "tasks/trial_step.hpp"
#include "weights/darknet_cfg.hpp"

namespace signet::cli {
namespace {

struct ProfileFlags {
  std::string model, trace;
  bool infer = false;
  std::optional<int> batch;
  std::size_t most = 30;
  std::vector<double> peaks;
  NetworkFlags network;
  ComputeFlags compute;
};

Json to_json(const tasks::Profile& profile, const Peaks& peaks, const Device& device) {
  Json launches = Json::array();
  for (const tasks::LaunchProfile& launch : profile.launches) {
    launches.push_back({{"kernel", launch.kernel},
                        {"layers", launch.layers},
                        {"seconds", launch.time.seconds},
                        {"spread", launch.time.spread},
                        {"floor_seconds", launch.floor},
                        {"flops", launch.flops},
                        {"bytes", launch.bytes}});
  }
  return {{"device", device.description()},
          {"seconds", profile.whole.seconds},
          {"spread", profile.whole.spread},
          {"floor_seconds", profile.floor},
          {"peak_flops", peaks.flops},
          {"peak_bytes", peaks.bytes},
          {"launches", launches}};
}

void print(const tasks::Profile& profile, const Peaks& peaks, std::size_t most) {
  fmt::print("{:>10} {:>10} {:>10} {:>8} {:>7}  {:<34} {}\n", "lost, us", "time, us", "floor, us", "TFLOP/s", "GB/s",
             "kernel", "layers");
  double all = 0, unlisted_lost = 0;
  for (std::size_t listed = 0; const tasks::LaunchProfile& launch : profile.launches) {
    const double seconds = launch.time.seconds;
    all += seconds;
    if (++listed > most) {
      unlisted_lost += launch.lost();
      continue;
    }
    fmt::print("{:10.1f} {:10.1f} {:10.1f} {:8.3f} {:7.0f}  {:<34} {}\n", launch.lost() * 1e6, seconds * 1e6,
               launch.floor * 1e6, launch.flops / seconds / 1e12, launch.bytes / seconds / 1e9, launch.kernel,
               launch.layers);
  }
  if (profile.launches.size() > most) {
    fmt::print("{:10.1f}  in {} more; --most lists them\n", unlisted_lost * 1e6, profile.launches.size() - most);
  }
  fmt::print("\nA step takes {:.3f} ms, and its {} launches {:.3f} ms one by one.\n", profile.whole.seconds * 1e3,
             profile.launches.size(), all * 1e3);
  fmt::print("Their floors, at {:.3g} TFLOP/s and {:.0f} GB/s, come to {:.3f} ms.\n", peaks.flops / 1e12,
             peaks.bytes / 1e9, profile.floor * 1e3);
}

tasks::Work work_of(const ProfileFlags& flags) {
  if (flags.compute.precision != "fp8") return flags.infer ? tasks::Work::kInfer : tasks::Work::kTrain;
  if (!flags.infer) throw std::invalid_argument("fp8 is only for inference: add --infer");
  return tasks::Work::kInferInFp8;
}

void run(const ProfileFlags& flags) {
  const tasks::Work work = work_of(flags);
  Architecture architecture = weights::find_architecture(flags.model);
  flags.network.apply_to(architecture);
  const Device device = flags.compute.open();
  if (work == tasks::Work::kInferInFp8 && !multiplies_fp8(device)) fmt::print(stderr, "{}\n", tasks::kFp8IsSimulated);
  const Peaks peaks = flags.peaks.empty() ? measure_peaks(device) : Peaks{flags.peaks[0] * 1e12, flags.peaks[1] * 1e9};
  tasks::TrialStep step(architecture, device, work,
                        flags.batch.value_or(flags.infer ? 1 : architecture.training.batch));
  tasks::Profile profile = tasks::profile(step.program(), device, peaks);
  if (!flags.trace.empty()) tasks::write_trace(flags.trace, profile);
  std::ranges::stable_sort(profile.launches, std::greater(), &tasks::LaunchProfile::lost);
  flags.compute.json ? print_json(to_json(profile, peaks, device)) : print(profile, peaks, flags.most);
}

}  // namespace

void add_profile(CLI::App& program) {
  const auto flags = std::make_shared<ProfileFlags>();
  CLI::App& verb = *program.add_subcommand("profile", "Time each kernel of a training step against its floor");
  verb.add_option("MODEL", flags->model, "The network, such as asl-cnn, or a Darknet .cfg")->required();
  verb.add_flag("--infer", flags->infer, "Time inference instead");
  verb.add_option("--batch", flags->batch, "By default the recipe's, or 1 for inference")
      ->check(CLI::Range(1, 1 << 20));
  flags->network.add_to(verb);
  verb.add_option("--most", flags->most, "How many launches to list")->capture_default_str();
  verb.add_option("--peaks", flags->peaks, "TFLOP/s,GB/s for the floors; by default they are measured")
      ->delimiter(',')
      ->expected(2)
      ->allow_extra_args(false)
      ->check(CLI::PositiveNumber);
  verb.add_option("--trace", flags->trace, "Also write a .json file that Perfetto opens")
      ->check([](const std::string& path) { return path.ends_with(".json") ? "" : path + " does not end in .json"; })
      ->check(why_not_writable);
  flags->compute.add_to(verb);
  verb.callback([flags] { run(*flags); });
}

}  // namespace signet::cli
