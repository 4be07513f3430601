#pragma once

#include <memory>

#include "tasks/lessons.hpp"
#include "tasks/train.hpp"

namespace signet::tasks {

// For a model that gives each sample one class.
std::unique_ptr<Lessons> classifier_lessons(const TrainingJob& job, const Device& device, Observer& observer);

}  // namespace signet::tasks
