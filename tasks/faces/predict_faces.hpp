#pragma once

#include "tasks/predict_video.hpp"

namespace signet::tasks {

// For a model that carries a face detector. Reports, in order, on each photo and short clip among `inputs` and under
// the folders among them, and on each window of a long clip. list_photos_and_clips() says which folders are clips.
void predict_faces(Model& model, std::span<const std::filesystem::path> inputs, const Windowing& windowing,
                   Features features, Observer& observer,
                   const std::function<void(const io::Sample&, const FilePrediction&)>& report);

}  // namespace signet::tasks
