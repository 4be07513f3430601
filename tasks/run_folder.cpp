#include "tasks/run_folder.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "io/csv.hpp"
#include "io/file.hpp"
#include "tasks/version.hpp"

namespace signet::tasks {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

// Says whether the folder is new.
bool create(const fs::path& folder) {
  std::error_code error;
  const bool is_new = fs::create_directories(folder, error);
  if (error) throw io::FileError(folder, "cannot be made: " + error.message());
  return is_new;
}

// 0.001, where the float's own digits would be 0.0010000000474974513.
double shortest(float value) { return std::stod(fmt::format("{}", value)); }

Json settings_of(const TrainingJob& job, const Device& device, const io::DataSet& data, const std::string& split) {
  const TrainingRecipe& recipe = job.architecture.training;
  const Augmentation& augmentation = recipe.augmentation;
  Json phases;
  for (const auto& [epochs, rate, freeze] : recipe.phases)
    phases.push_back({{"epochs", epochs}, {"rate", shortest(rate)}, {"freeze", freeze}});
  return {{"signet", version()},
          {"device", device.description()},
          {"model", job.architecture.name},
          {"width", job.architecture.settings.width ? Json(*job.architecture.settings.width) : Json()},
          {"weights", job.weights ? Json(job.weights->path()) : Json()},
          {"size", {job.architecture.input.width, job.architecture.input.height}},
          {"data", std::vector<std::string>(job.data.sources.begin(), job.data.sources.end())},
          {"classes", data.classes},
          {"signer_pattern", job.data.signer_pattern},
          {"balance", job.balance},
          {"split", split},
          {"seed", job.seed},
          {"phases", phases},
          {"batch", recipe.batch},
          {"accumulate", recipe.accumulate},
          {"patience", recipe.patience},
          {"optimizer", kOptimizerNames.at(static_cast<std::size_t>(recipe.optimizer))},
          {"schedule", kRateScheduleNames.at(static_cast<std::size_t>(recipe.schedule))},
          {"momentum", shortest(recipe.momentum)},
          {"weight_decay", shortest(recipe.weight_decay)},
          {"flip", augmentation.flip},
          {"rotation", shortest(augmentation.rotation)},
          {"zoom", shortest(augmentation.zoom)},
          {"shift", shortest(augmentation.shift)},
          {"brightness", shortest(augmentation.brightness)},
          {"colour", shortest(augmentation.colour)},
          {"noise", shortest(augmentation.noise)},
          {"notes", data.notes}};
}

}  // namespace

void check_unused(const fs::path& asked) {
  if (!asked.empty() && fs::exists(asked) && !(fs::is_directory(asked) && fs::is_empty(asked))) {
    throw io::FileError(asked, "is in use, and a run never overwrites anything; name a new folder");
  }
}

fs::path make_folder(const fs::path& asked, std::string_view name) {
  if (!asked.empty()) {
    check_unused(asked);
    create(asked);
    return asked;
  }
  for (int number = 1;; ++number) {
    fs::path folder = fmt::format("runs/{}-{}", name, number);
    if (!fs::exists(folder) && create(folder)) return folder;
  }
}

RunFolder::RunFolder(const TrainingJob& job, const Device& device, const io::DataSet& data, const std::string& split)
    : metrics_csv_(
          io::csv_row({"epoch", "train_loss", "train_accuracy", "val_loss", "val_accuracy", "rate", "seconds"})),
      written_at_(std::chrono::steady_clock::now()) {
  const fs::path folder = make_folder(job.out, job.architecture.name);
  result_ = {folder, folder / kLastModel, folder / kBestModel};
  const Json settings = settings_of(job, device, data, split);
  io::write_file(folder / "settings.json", settings.dump(2, ' ', false, Json::error_handler_t::replace), "\n");
  io::write_split_csv(folder / kSplit, data);
}

void RunFolder::add_epoch(const EpochMetrics& metrics, const Model& model) {
  unwritten_last_ = std::make_shared<const weights::ModelSnapshot>(model);
  result_.last = metrics;
  const auto merit = [](const EpochMetrics& epoch) { return std::pair(epoch.val_accuracy, -epoch.val_loss); };
  if (result_.best.epoch == 0 || merit(metrics) > merit(result_.best)) {
    result_.best = metrics;
    unwritten_best_ = unwritten_last_;
  }
  std::vector cells{std::to_string(metrics.epoch)};
  for (const double value : {metrics.train_loss, metrics.train_accuracy, metrics.val_loss, metrics.val_accuracy,
                             metrics.rate, metrics.seconds}) {
    cells.push_back(fmt::format("{:.6g}", value));
  }
  metrics_csv_ += io::csv_row(cells);
  if (std::chrono::steady_clock::now() - written_at_ > std::chrono::seconds(2)) write();
}

void RunFolder::write() {
  if (!unwritten_last_) return;
  std::exchange(unwritten_last_, nullptr)->write(result_.model_file);
  if (unwritten_best_) std::exchange(unwritten_best_, nullptr)->write(result_.best_model_file);
  io::write_file(result_.folder / "metrics.csv", metrics_csv_);
  written_at_ = std::chrono::steady_clock::now();
}

}  // namespace signet::tasks
