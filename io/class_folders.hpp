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
  bool has_rivals = false;  // the folders inside it are named like classes, or like those inside other classes
};

// The part that a name such as "Train", "asl_alphabet_test" or "val-images" stands for.
Part part_in_name(std::string_view name);

// Takes the parts that the names of some absolute paths stand for, and unassigns them unless they divide a set.
// "asl_train asl_test" do. A lone "asl_test" is just a set, and so is each of "x_train y_train" and of "Ann Bob Val".
void keep_if_parts_of_one_set(std::vector<Part>& parts, std::span<const std::filesystem::path> paths,
                              std::vector<std::string>& notes);

// Looks through wrappers and folders such as train/ and val/. Says in `notes` what it left out. The result points into
// `root`.
std::vector<ClassFolder> find_class_folders(const Folder& root, std::vector<std::string>& notes);

}  // namespace signet::io
