#include "tasks/inspect/inspect.hpp"

#include <fmt/core.h>

#include <memory>

#include "cli/console.hpp"
#include "cli/outputs.hpp"
#include "cli/verbs.hpp"

namespace signet::cli {
namespace {

struct InspectFlags {
  std::string model_file, input, out;
  std::optional<std::string> label;
  std::vector<std::string> saves;
  ComputeFlags compute;
};

void run(const InspectFlags& flags) {
  tasks::InspectJob job{flags.model_file, flags.input, flags.out, flags.label};
  for (const std::string& save : flags.saves) {
    const std::size_t equals = save.find('=');
    if (equals == std::string::npos) throw std::invalid_argument("--save takes TENSOR=FILE.npy, not " + save);
    job.saves.push_back({save.substr(0, equals), save.substr(equals + 1)});
    if (const std::string why = why_not_writable(job.saves.back().npy); !why.empty()) throw std::invalid_argument(why);
  }
  Console console;
  const Device device = flags.compute.open();
  const tasks::Inspection result = tasks::inspect(job, device, console);
  if (flags.compute.json) {
    Json json{{"out", flags.out}, {"bytes", result.page_bytes}, {"layers", result.layers}};
    if (!result.label.empty()) json.update(Json{{"label", result.label}, {"confidence", result.confidence}});
    return print_json(json);
  }
  fmt::print("Wrote {}: {} layers, {:.1f} MB\n", flags.out, result.layers,
             static_cast<double>(result.page_bytes) / 1e6);
  if (!result.label.empty()) fmt::print("It explains {}, at {:.3f}\n", result.label, result.confidence);
  for (const auto& [tensor, npy] : job.saves) fmt::print("Wrote {}: {}\n", npy.native(), tensor);
}

}  // namespace

void add_inspect(CLI::App& program) {
  const auto flags = std::make_shared<InspectFlags>();
  CLI::App& verb =
      *program.add_subcommand("inspect", "Write a page that shows what a model does with one photo or clip");
  verb.add_option("MODEL_FILE", flags->model_file, "A .safetensors file that train or convert wrote")->required();
  verb.add_option("INPUT", flags->input, "A photo, or a video or folder of frames")->required();
  verb.add_option("--out", flags->out, "The .html file to write")->check(why_not_writable)->required();
  verb.add_option("--class", flags->label, "The class that gradients and Grad-CAM explain; by default the likeliest");
  verb.add_option("--save", flags->saves, "Also write a tensor, as in conv1=conv1.npy; the page lists their names")
      ->type_name("TENSOR=FILE.npy")
      ->allow_extra_args(false);
  flags->compute.add_to(verb);
  verb.callback([flags] { run(*flags); });
}

}  // namespace signet::cli
