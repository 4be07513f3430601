#include "tasks/reports/usual_model.hpp"

#include "io/box_set.hpp"
#include "io/medium.hpp"

namespace signet::tasks {

std::string_view usual_model_for(std::span<const std::filesystem::path> sources) {
  if (io::is_box_set(sources.front())) return "yolo-face";
  return io::usual_medium(sources.front()) == io::Medium::kPhotos ? "asl-cnn" : "i3d";
}

}  // namespace signet::tasks
