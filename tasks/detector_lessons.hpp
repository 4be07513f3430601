#pragma once

#include <memory>

#include "tasks/lessons.hpp"
#include "tasks/train.hpp"

namespace signet::tasks {

// Reads and splits the job's detection sets, and makes a detector for their classes.
std::unique_ptr<Lessons> detector_lessons(const TrainingJob& job, const Device& device, Observer& observer);

}  // namespace signet::tasks
