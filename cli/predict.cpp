#include "tasks/predict.hpp"

#include <fmt/core.h>

#include <cmath>
#include <memory>

#include "cli/console.hpp"
#include "cli/detections.hpp"
#include "cli/outputs.hpp"
#include "cli/streams.hpp"
#include "cli/verbs.hpp"
#include "io/file.hpp"
#include "io/npy.hpp"
#include "io/video.hpp"
#include "tasks/faces/predict_faces.hpp"
#include "tasks/fp8.hpp"

namespace signet::cli {
namespace {

using Paths = std::vector<std::filesystem::path>;

struct PredictFlags {
  std::string model_file, features, probabilities;
  std::vector<std::string> inputs;
  Suppression suppression;
  tasks::Windowing windowing;
  ComputeFlags compute;
};

// An .npy file with a row for each result, if a name was given for it.
class RowFile {
 public:
  explicit RowFile(std::string path) : path_(std::move(path)) {}

  void add(const std::vector<float>& row) {
    if (path_.empty()) return;
    if (!writer_) writer_.emplace(path_, std::vector{static_cast<int>(row.size())});
    writer_->append(row);
  }

  // With no rows it is written all the same, so wide, or an earlier file would pass for these results.
  void commit(int width_if_empty) {
    if (path_.empty()) return;
    if (!writer_) writer_.emplace(path_, std::vector{width_if_empty});
    writer_->commit();
  }

 private:
  std::string path_;
  std::optional<io::NpyWriter> writer_;
};

// Prints each result as it comes, and writes its rows. An input that cannot be read does not stop the others.
class Results {
 public:
  Results(const PredictFlags& flags, const Model& model)
      : classes_(model.classes()),
        json_(flags.compute.json),
        features_(flags.features),
        probabilities_(flags.probabilities) {}

  void add_rows(const tasks::Prediction& prediction) {
    features_.add(prediction.features);
    probabilities_.add(prediction.probabilities());
  }

  void print(const std::string& input, const tasks::Prediction& prediction, std::optional<io::Span> span = {}) const {
    const std::string& label = classes_[prediction.label()];
    const double confidence = prediction.probability(prediction.label());
    if (json_) {
      Json line{{"input", input}, {"label", label}, {"confidence", confidence}};
      if (span) line.update({{"start", to_milliseconds(span->start)}, {"end", to_milliseconds(span->end)}});
      print_json(line);
    } else {
      const std::string times = span ? fmt::format("\t{:.2f}\t{:.2f}", span->start, span->end) : "";
      fmt::print("{}\t{}\t{:.3f}{}\n", input, label, confidence, times);
    }
    if (span) std::fflush(stdout);
  }

  void print_problem(const std::string& input, const std::string& problem) {
    fmt::print(stderr, "signet: {}\n", problem);
    if (json_) print_json({{"input", input}, {"error", problem}});
    failed_ = true;
  }

  void finish() {
    features_.commit(0);
    probabilities_.commit(static_cast<int>(classes_.size()));
    if (failed_) throw CLI::RuntimeError();
  }

 private:
  static double to_milliseconds(double seconds) { return std::round(seconds * 1000) / 1000; }

  const std::vector<std::string>& classes_;
  bool json_;
  RowFile features_, probabilities_;
  bool failed_ = false;
};

void predict_photos(Model& model, const Paths& inputs, tasks::Features features, Results& results) {
  const Paths files = io::list_photos(inputs);
  const auto report = [&](const tasks::FilePrediction& result) {
    results.add_rows(result.prediction);
    if (!result.problem.empty()) return results.print_problem(files[result.file], result.problem);
    results.print(files[result.file], result.prediction);
  };
  tasks::predict_files(model, files, report, features);
}

void predict_videos(tasks::VideoPredictor predictor, const Paths& inputs, Results& results) {
  Console console;
  for (const std::filesystem::path& input : inputs) {
    std::vector<std::string> notes;
    std::error_code said_on_opening;
    const Paths videos =
        std::filesystem::is_directory(input, said_on_opening) ? io::list_clips(input, notes) : Paths{input};
    for (const std::string& note : notes) console.note(note);
    if (videos.empty()) results.print_problem(input, input.native() + ": holds no clips");
    for (const std::filesystem::path& video : videos) {
      try {
        predictor.predict(video, console, [&](io::Span span, const tasks::Prediction& prediction) {
          results.add_rows(prediction);
          results.print(video, prediction, span);
        });
      } catch (const io::FileError& error) {
        results.print_problem(video, error.what());
      }
    }
  }
}

void predict_faces(Model& model, const Paths& inputs, const tasks::Windowing& windowing, tasks::Features features,
                   Results& results) {
  Console console;
  const auto report = [&](const io::Sample& sample, const tasks::FilePrediction& result) {
    results.add_rows(result.prediction);
    if (!result.problem.empty()) return results.print_problem(sample.path, result.problem);
    results.print(sample.path, result.prediction,
                  sample.span == io::Span{} ? std::nullopt : std::optional(sample.span));
  };
  tasks::predict_faces(model, inputs, windowing, features, console, report);
}

void run(const PredictFlags& flags, const CLI::App& verb) {
  if (!flags.features.empty() && io::real_path(flags.features) == io::real_path(flags.probabilities)) {
    throw std::invalid_argument("--features and --probabilities need a file each");
  }
  Paths inputs(flags.inputs.begin(), flags.inputs.end());
  const Paths model_files = take_streams(flags.model_file, inputs);
  std::vector<Model> models = load_streams(model_files, flags.compute.open());
  if (flags.compute.precision == "fp8") {
    Console console;
    for (std::size_t i = 0; i < models.size(); ++i) tasks::switch_to_saved_fp8(models[i], model_files[i], console);
  }
  Model& model = models.front();
  const bool has_windows = flags.windowing.length || flags.windowing.stride;
  if (!model.input().clip && (models.size() > 1 || (has_windows && !model.input().faces))) {
    throw std::invalid_argument(fmt::format("{} takes photos, and a second model, --window and --stride are for clips",
                                            model.architecture().name));
  }
  if (model.architecture().is_detector()) {
    if (!flags.features.empty() || !flags.probabilities.empty()) {
      throw std::invalid_argument("a detector gives boxes, and has no --features or --probabilities");
    }
    if (!print_boxes(model, io::list_photos(inputs), flags.suppression, flags.compute.json)) throw CLI::RuntimeError();
    return;
  }
  if (verb.count("--threshold") > 0) {
    throw std::invalid_argument(
        fmt::format("{} names classes, and --threshold is for a detector's boxes", model.architecture().name));
  }
  const auto features = flags.features.empty() ? tasks::Features::kLeaveOut : tasks::Features::kInclude;
  Results results(flags, model);
  if (model.input().clip) {
    predict_videos({models, flags.windowing, features}, inputs, results);
  } else if (model.input().faces) {
    predict_faces(model, inputs, flags.windowing, features, results);
  } else {
    predict_photos(model, inputs, features, results);
  }
  results.finish();
}

// This also keeps a slip such as `--features *.jpg` from overwriting the first photo.
std::string check_npy(const std::string& path) {
  return path.ends_with(".npy") ? why_not_writable(path) : path + " does not end in .npy";
}

}  // namespace

void add_predict(CLI::App& program) {
  const auto flags = std::make_shared<PredictFlags>();
  CLI::App& verb = *program.add_subcommand("predict", "Name the class of each photo or video");
  verb.add_option("MODEL_FILE", flags->model_file, "A .safetensors file that train wrote; for two streams, two")
      ->required();
  verb.add_option("INPUT", flags->inputs, "Photos or videos, or folders of them")->required();
  verb.add_option(
      "--window", flags->windowing.length,
      "Read videos in windows of so many seconds; by default only long ones, at the length of the model's clips");
  verb.add_option("--stride", flags->windowing.stride, "Seconds from one window to the next; by default half a window");
  verb.add_option("--features", flags->features,
                  "Also write what the head reads, a row for each result, to this .npy file")
      ->check(check_npy);
  verb.add_option("--probabilities", flags->probabilities, "Also write every class's probability to this .npy file")
      ->check(check_npy);
  verb.add_option("--threshold", flags->suppression.threshold, "The confidence that a detector's boxes must pass")
      ->check(CLI::Range(0.0, 1.0))
      ->capture_default_str();
  flags->compute.add_to(verb);
  verb.callback([flags, &verb] { run(*flags, verb); });
}

}  // namespace signet::cli
