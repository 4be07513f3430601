// Files with the same bytes. One on each side of a split would make a model look better than it is.
#pragma once

#include <map>

#include "io/data_set.hpp"
#include "io/folder_tree.hpp"

namespace signet::io {

// Takes second copies of a set, or of some of its folders, out of `root`: folders whose every file is also in a folder
// of the same name and part that is nearer to the root. `part` is the root's own.
void drop_copied_folders(Folder& root, Part part, std::vector<std::string>& notes);

// Sets Sample::twins, and keeps one of the twins in each class. Twins in different classes stay for now, since
// only one of those classes may be chosen.
void drop_copies_within_classes(DataSet& data);

// Leaves out each folder of frames whose path is that of a video of its class, but for words such as "frames".
void drop_extracted_frames(DataSet& data);

// For each path that leads to a video which some clip is cut from, or to a copy of it, one name for that video.
using VideoNames = std::map<std::string, std::string>;
VideoNames name_cut_videos(std::span<const Sample> samples);

// Keeps twins in one part only.
void drop_copies_across_parts(DataSet& data);

}  // namespace signet::io
