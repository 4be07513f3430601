#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "tasks/train.hpp"

namespace signet::tasks {

// Writes a page of what the job's network would be given for some of its samples, drawn from all classes: each as in
// validation, and under a few draws of the augmentation. Returns how many samples it shows.
int write_preview(const std::filesystem::path& page, const TrainingJob& job, int count, const Device& device,
                  Observer& observer);

// The network that data of this kind is usually for: asl-cnn for photos, i3d for videos, and yolo-face for boxes.
std::string_view usual_model_for(std::span<const std::filesystem::path> sources);

}  // namespace signet::tasks
