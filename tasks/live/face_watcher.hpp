#pragma once

#include <memory>

#include "models/model.hpp"
#include "tasks/live/watcher.hpp"

namespace signet::tasks::live {

// Follows one face with a detector, or with a classifier that carries one and names its expression. The model must
// outlast it.
std::unique_ptr<Watcher> watch_faces(Model& model);

}  // namespace signet::tasks::live
