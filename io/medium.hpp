// Whether a data set is of photos or of videos, where no model says so.
#pragma once

#include <filesystem>

#include "io/data_set.hpp"

namespace signet::io {

// Whether a sample is a photo. Where its name does not tell, as with a GIF, the content does.
bool is_still(const std::filesystem::path& path);

// What most files of a folder or a list are, thumbnails aside. Frames pass for photos.
Medium usual_medium(const std::filesystem::path& source);

}  // namespace signet::io
