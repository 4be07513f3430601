#pragma once

#include <memory>

#include "models/model.hpp"
#include "tasks/live/watcher.hpp"

namespace signet::tasks::live {

// Names each stretch of motion with a classifier of clips, which must outlast it. Unless the pace is fast, the network
// runs on a thread of its own, as it may take seconds.
std::unique_ptr<Watcher> watch_signs(Model& model, Pace pace);

}  // namespace signet::tasks::live
