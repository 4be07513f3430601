#include "cli/outputs.hpp"

#include "io/file.hpp"
#include "io/flow_writer.hpp"
#include "io/folder_tree.hpp"
#include "tasks/training/run_folder.hpp"

namespace signet::cli {

std::string why_not_writable(const std::string& path) {
  if (tasks::is_file_of_run(path))
    return path + " belongs to a run, whose files are never replaced: choose another name";
  // One that Signet made cannot be told from one that a camera did.
  const std::filesystem::path file = io::real_path(path);
  const bool is_picture = io::is_named_as_photo(file) || io::flow_format_of(file) == io::FlowFormat::kVideo;
  if (std::error_code is_absent; is_picture && std::filesystem::is_regular_file(file, is_absent)) {
    return path + " exists, and a photo or video is never replaced: remove it, or choose another name";
  }
  return "";
}

}  // namespace signet::cli
