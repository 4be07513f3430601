// Draws hand shapes into a new folder, trains a small CNN on them, and names hands that it has not seen.

#include <fmt/core.h>

#include <cstdio>

#include "tasks/drawn_hands.hpp"
#include "tasks/predict.hpp"
#include "tasks/train.hpp"

using namespace signet;

int main(int count, char** arguments) try {
  if (count != 2) throw std::invalid_argument("usage: hands NEW_FOLDER");
  constexpr int kSize = 32;
  const std::filesystem::path folder = arguments[1];
  tasks::draw_hands(folder / "photos", 120, kSize, 1);
  tasks::draw_hands(folder / "unseen", 10, kSize, 2);

  const Device device = Device::open("auto");
  tasks::TrainingJob job{.architecture = asl_cnn(), .data = {.sources = {folder / "photos"}}, .out = folder / "run"};
  job.architecture.input.width = job.architecture.input.height = kSize;
  tasks::Observer silent;
  Model model = weights::load_model(tasks::train(job, device, silent).model_file, device);

  const std::vector<std::filesystem::path> photos = io::list_photos(std::vector{folder / "unseen"});
  tasks::predict_files(model, photos, [&](const tasks::FilePrediction& found) {
    if (!found.problem.empty()) throw std::runtime_error(found.problem);
    fmt::print("{} {}\n", photos[found.file].string(), model.classes()[found.prediction.label()]);
  });
} catch (const std::exception& error) {
  return std::fprintf(stderr, "%s\n", error.what()), 1;
}
