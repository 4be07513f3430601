// Tells which folders of a data set are its classes.
#pragma once

#include <string>
#include <vector>

#include "io/data_set.hpp"
#include "io/folder_tree.hpp"

namespace signet::io {

struct ClassFolder {
  const Folder* folder = nullptr;
  Part part = Part::kUnassigned;
};

// Looks through wrappers and folders such as train/ and val/, and past a nested copy of the set. Says in `notes`
// what it left out. The result points into `root`.
std::vector<ClassFolder> find_class_folders(const Folder& root, std::vector<std::string>& notes);

}  // namespace signet::io
