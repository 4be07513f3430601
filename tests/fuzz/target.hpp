// The parsers of users' files, each with a few sound files for a fuzzer to start from.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace signet::fuzz {

struct Target {
  std::string_view name;
  // Reads the file as the program would, and uses what it read. Returning and throwing io::FileError are both right
  // answers; any other end is a fault.
  void (*read)(const std::filesystem::path& file);
  // May write into `folder` what the seeds refer to.
  std::vector<std::string> (*seeds)(const std::filesystem::path& folder);
};

std::vector<Target> weights_targets();
std::vector<Target> list_targets();
std::vector<Target> picture_targets();
// All of the above.
std::vector<Target> targets();

// One target, and a temporary folder for its files.
class Trial {
 public:
  explicit Trial(const Target& target);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial();

  const std::vector<std::string>& seeds() const { return seeds_; }
  // Why a file of these bytes is refused, or "" if it is read.
  std::string refusal(std::string_view bytes) const;

 private:
  Target target_;
  std::filesystem::path folder_;
  std::vector<std::string> seeds_;
};

// A promise that a parser makes of what it returns. Ends the program if it is broken.
void require(bool holds, std::string_view promise);

std::string contents(const std::filesystem::path& file);
// Quickly, where io::write_file would wait for the disk.
void put(const std::filesystem::path& file, std::string_view bytes);

}  // namespace signet::fuzz
