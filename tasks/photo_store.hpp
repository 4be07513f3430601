#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <stdexcept>
#include <vector>

#include "io/photo.hpp"
#include "models/architecture.hpp"
#include "tasks/observer.hpp"

namespace signet::tasks {

struct PhotoBatch {
  std::span<const int> files;           // positions in the store's list of files
  std::span<const std::int32_t> picks;  // where each of them now is in PhotoStore::photos()
  std::vector<io::Problem> problems;    // those that could not be read, and are black; `index` counts in this batch
};

// Photo files, as bytes on a device at a network's input size. If they fit in `memory` they are read once and
// stay there. Otherwise they stream through a window, and are read again each time that they are needed.
// A Program sees one tensor and its picks either way, so both give the same results.
class PhotoStore {
 public:
  PhotoStore(const Device& device, std::vector<std::filesystem::path> files, const InputRecipe& input, int batch,
             std::size_t memory);

  const Variable& photos() const { return photos_; }
  bool holds_all() const { return holds_all_; }

  // Reads every file, and returns those that cannot be read.
  std::vector<io::Problem> read_all(Observer& observer);

  // Visits these files in this order. Only the last batch may be smaller.
  void for_each_batch(std::span<const int> order, const std::function<void(const PhotoBatch&)>& visit);

 private:
  struct Decoded {
    std::vector<std::uint8_t> bytes;
    std::vector<io::Problem> problems;
  };

  void for_each_window(std::span<const int> order,
                       const std::function<void(std::size_t first, const Decoded&)>& visit) const;

  std::vector<std::filesystem::path> files_;
  InputRecipe input_;
  int batch_;
  int window_;  // photos, in whole batches
  bool holds_all_;
  bool loaded_ = false;
  Variable photos_;
};

// 0, 1, 2 and so on.
std::vector<int> in_order(std::size_t count);

// Its message names the files.
class UnreadablePhotos : public std::runtime_error {
 public:
  explicit UnreadablePhotos(std::span<const io::Problem> problems);
};

}  // namespace signet::tasks
