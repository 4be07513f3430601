#include "tasks/predict.hpp"

#include <fmt/core.h>

#include <memory>

#include "cli/detections.hpp"
#include "cli/verbs.hpp"
#include "io/npy.hpp"
#include "weights/model_file.hpp"

namespace signet::cli {
namespace {

struct PredictFlags {
  std::string model_file, features, probabilities;
  std::vector<std::string> inputs;
  Suppression suppression;
  ComputeFlags compute;
};

// An .npy file with a row for each input, if a name was given for it.
class RowFile {
 public:
  explicit RowFile(std::string path) : path_(std::move(path)) {}

  void add(const std::vector<float>& row) {
    if (path_.empty()) return;
    if (!writer_) writer_.emplace(path_, std::vector{static_cast<int>(row.size())});
    writer_->append(row);
  }

  void commit() {
    if (writer_) writer_->commit();
  }

 private:
  std::string path_;
  std::optional<io::NpyWriter> writer_;
};

void print_result(const std::string& input, const tasks::FilePrediction& result, const Model& model, bool json) {
  if (!result.problem.empty()) {
    fmt::print(stderr, "signet: {}\n", result.problem);
    if (json) print_json({{"input", input}, {"error", result.problem}});
    return;
  }
  const int label = result.prediction.label();
  const double confidence = result.prediction.probability(label);
  if (json) return print_json({{"input", input}, {"label", model.classes()[label]}, {"confidence", confidence}});
  fmt::print("{}\t{}\t{:.3f}\n", input, model.classes()[label], confidence);
}

// A file that cannot be read does not stop the others, but it does fail the command.
void run(const PredictFlags& flags) {
  const auto resolved = [](const std::string& path) {
    return std::filesystem::weakly_canonical("." / std::filesystem::path(path));
  };
  if (!flags.features.empty() && resolved(flags.features) == resolved(flags.probabilities)) {
    throw std::invalid_argument("--features and --probabilities need a file each");
  }
  Model model = weights::load_model(flags.model_file, flags.compute.open());
  const std::vector<std::filesystem::path> inputs(flags.inputs.begin(), flags.inputs.end());
  const std::vector<std::filesystem::path> files = io::list_photos(inputs);
  if (model.architecture().is_detector()) {
    if (!flags.features.empty() || !flags.probabilities.empty()) {
      throw std::invalid_argument("a detector gives boxes, and has no --features or --probabilities");
    }
    if (!print_boxes(model, files, flags.suppression, flags.compute.json)) throw CLI::RuntimeError();
    return;
  }
  RowFile features(flags.features);
  RowFile probabilities(flags.probabilities);
  bool failed = false;
  const auto report = [&](const tasks::FilePrediction& result) {
    features.add(result.prediction.features);
    probabilities.add(result.prediction.probabilities());
    print_result(files[result.file], result, model, flags.compute.json);
    failed = failed || !result.problem.empty();
  };
  tasks::predict_files(model, files, report,
                       flags.features.empty() ? tasks::Features::kLeaveOut : tasks::Features::kInclude);
  features.commit();
  probabilities.commit();
  if (failed) throw CLI::RuntimeError();
}

// This also keeps a slip such as `--features *.jpg` from overwriting the first photo.
std::string check_npy(const std::string& path) { return path.ends_with(".npy") ? "" : path + " does not end in .npy"; }

}  // namespace

void add_predict(CLI::App& program) {
  const auto flags = std::make_shared<PredictFlags>();
  CLI::App& verb = *program.add_subcommand("predict", "Name the class of each photo");
  verb.add_option("MODEL_FILE", flags->model_file, "A .safetensors file that train wrote")->required();
  verb.add_option("INPUT", flags->inputs, "Photos, or folders of them")->required();
  verb.add_option("--features", flags->features,
                  "Also write what the head reads, a row for each photo, to this .npy file")
      ->check(check_npy);
  verb.add_option("--probabilities", flags->probabilities, "Also write every class's probability to this .npy file")
      ->check(check_npy);
  verb.add_option("--threshold", flags->suppression.threshold, "The confidence that a detector's boxes must pass")
      ->check(CLI::Range(0.0, 1.0))
      ->capture_default_str();
  flags->compute.add_to(verb);
  verb.callback([flags] { run(*flags); });
}

}  // namespace signet::cli
