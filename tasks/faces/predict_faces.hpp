#pragma once

#include "tasks/predict_video.hpp"

namespace signet::tasks {

// For a model that carries a face detector. Reports, in order, on each photo and short video among `inputs` and under
// the folders among them, and on each window of a long video.
void predict_faces(Model& model, std::span<const std::filesystem::path> inputs, const Windowing& windowing,
                   Features features, Observer& observer,
                   const std::function<void(const io::Sample&, const FilePrediction&)>& report);

}  // namespace signet::tasks
