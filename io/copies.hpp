// Files with the same bytes. One on each side of a split would make a model look better than it is.
#pragma once

#include "io/data_set.hpp"
#include "io/folder_tree.hpp"

namespace signet::io {

// Takes second copies of a set, or of some of its folders, out of `root`: folders whose every file is also in a folder
// of the same name and part that is nearer to the root. `part` is the root's own.
void drop_copied_folders(Folder& root, Part part, std::vector<std::string>& notes);

// Sets Sample::twins, and keeps one of the twins in each class. Twins in different classes stay for now, since
// only one of those classes may be chosen.
void drop_copies_within_classes(DataSet& data);

// Keeps twins in one part only.
void drop_copies_across_parts(DataSet& data);

}  // namespace signet::io
