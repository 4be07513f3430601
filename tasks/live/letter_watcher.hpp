#pragma once

#include <filesystem>
#include <memory>

#include "models/model.hpp"
#include "tasks/live/watcher.hpp"

namespace signet::tasks::live {

// Reads a held sign off each frame with a classifier of photos, which came from `file` and must outlast it. Throws
// io::FileError if the model has no way to say that there is none.
std::unique_ptr<Watcher> watch_letters(Model& model, const std::filesystem::path& file, double margin);

}  // namespace signet::tasks::live
