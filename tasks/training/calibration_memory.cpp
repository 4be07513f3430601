#include "tasks/training/calibration_memory.hpp"

#include <algorithm>
#include <numeric>

#include "tasks/live/calibration_sizes.hpp"

namespace signet::tasks {
namespace {

// Of what is fitted, on its way from the host's lists to the device and into the file.
constexpr std::size_t kCopies = 4;

std::size_t photos_of(const LeftOut& left_out) {
  std::size_t photos = 0;
  for (const std::vector<io::Sample>& samples : left_out) photos += std::min(samples.size(), live::kMostEach);
  return std::min(photos, live::kLeftOut);
}

}  // namespace

std::size_t plan_calibration(const Model& trained, TrainingData& data, const LeftOut& left_out) {
  Model model(trained.architecture(), trained.classes(), trained.input(), trained.parameters().device());
  const live::Rehearsal whole(model, data.store), scrambled(model, data.store, live::Rehearsal::Photos::kScrambled);
  const live::Looker& looker = whole.looker();
  const std::size_t width = looker.width(), patch_floats = looker.patches() * width;
  const std::size_t traits = std::reduce(looker.trait_groups().begin(), looker.trait_groups().end());

  const std::size_t classes = trained.classes().size(), gestures = classes + left_out.size();
  const std::size_t fitted = classes * live::share_of(live::kFitted, classes);
  const std::size_t validated = std::min(data.val.size(), live::kValidated), others = photos_of(left_out);
  const std::size_t looks = 2 * (std::min(data.train.size(), fitted) + validated + others);
  const std::size_t rows = gestures * live::parts_for_each(gestures) + live::kWhitenedRows;
  const std::size_t fits = classes * live::layouts_for_each(classes) * patch_floats + rows * width + traits * traits;
  const std::size_t floats = looks * (2 * patch_floats + kCopies * traits) +
                             validated * (2 * patch_floats + kCopies * gestures) + kCopies * fits;

  // The model's file is read whole, and so are the photos that were left out and those for the empty room.
  std::size_t file_bytes = 0;
  for (const auto& [name, weight] : model.parameters().named()) file_bytes += weight.type().bytes();
  if (model.parameters().device().is_gpu()) file_bytes *= 2;  // its weights wait on the host
  const std::size_t photos = others + std::min(data.train.size(), live::photos_for_empty_room(data.input));
  return floats * sizeof(float) + file_bytes + 2 * photos * data.input.photo_bytes();
}

}  // namespace signet::tasks
