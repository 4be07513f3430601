#pragma once

#include <memory>

#include "tasks/lessons.hpp"
#include "tasks/train.hpp"

namespace signet::tasks {

// Picks from photos that are on the device, augments them, and takes the YOLO loss. `truths` has the boxes of the
// batch, and a sample's target is how many of them count.
Objective detection(const Model& model, const Tensor& photos, const Tensor& truths);

// Reads and splits the job's detection sets, and makes a detector for their classes.
std::unique_ptr<Lessons> detector_lessons(const TrainingJob& job, const Device& device, Observer& observer);

}  // namespace signet::tasks
