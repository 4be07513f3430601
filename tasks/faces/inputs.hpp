// Faces are found in photos and in clips alike, so here the files, and not the model, say which they are.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "io/data_set.hpp"
#include "tasks/observer.hpp"

namespace signet::tasks {

// Photos, if that is what most of their class folders or lists hold. Folders of frames are clips.
io::Medium medium_in(std::span<const std::filesystem::path> sources);

// The files among `inputs`, and those under the folders among them. Throws io::FileError for a folder that has none.
std::vector<std::filesystem::path> list_photos_and_videos(std::span<const std::filesystem::path> inputs,
                                                          Observer& observer);

// The same, but a folder that training could read as a clip stands for its frames, unless it is named as one of
// `classes`, whose folders hold samples.
std::vector<std::filesystem::path> list_photos_and_clips(std::span<const std::filesystem::path> inputs,
                                                         std::span<const std::string> classes, Observer& observer);

}  // namespace signet::tasks
