#pragma once

#include <memory>

#include "models/model.hpp"
#include "tasks/live/watcher.hpp"

namespace signet::tasks::live {

// Follows one face with a detector, which must outlast it.
std::unique_ptr<Watcher> watch_faces(Model& detector);

}  // namespace signet::tasks::live
