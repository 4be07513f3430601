#include "tasks/predict.hpp"

#include <fmt/core.h>

#include <memory>

#include "cli/verbs.hpp"
#include "weights/model_file.hpp"

namespace signet::cli {
namespace {

struct PredictFlags {
  std::string model_file;
  std::vector<std::string> inputs;
  ComputeFlags compute;
};

// A file that cannot be read does not stop the others, but it does fail the command.
void run(const PredictFlags& flags) {
  Model model = weights::load_model(flags.model_file, flags.compute.open());
  const std::vector<std::filesystem::path> inputs(flags.inputs.begin(), flags.inputs.end());
  const std::vector<std::filesystem::path> files = io::list_photos(inputs);
  bool failed = false;
  tasks::predict_files(model, files, [&](const tasks::FilePrediction& result) {
    const std::string input = files[result.file];
    if (!result.problem.empty()) {
      failed = true;
      fmt::print(stderr, "signet: {}\n", result.problem);
      if (flags.compute.json) print_json({{"input", input}, {"error", result.problem}});
      return;
    }
    const int label = result.prediction.label();
    const double confidence = result.prediction.probability(label);
    if (flags.compute.json)
      return print_json({{"input", input}, {"label", model.classes()[label]}, {"confidence", confidence}});
    fmt::print("{}\t{}\t{:.3f}\n", input, model.classes()[label], confidence);
  });
  if (failed) throw CLI::RuntimeError();
}

}  // namespace

void add_predict(CLI::App& program) {
  const auto flags = std::make_shared<PredictFlags>();
  CLI::App& verb = *program.add_subcommand("predict", "Name the class of each photo");
  verb.add_option("MODEL_FILE", flags->model_file, "A .safetensors file that train wrote")->required();
  verb.add_option("INPUT", flags->inputs, "Photos, or folders of them")->required();
  flags->compute.add_to(verb);
  verb.callback([flags] { run(*flags); });
}

}  // namespace signet::cli
