// Finding objects, such as faces, in photos and frames.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/program.hpp"
#include "io/framing.hpp"
#include "models/model.hpp"

namespace signet::tasks {

// In pixels of the upright source, and within it.
struct FoundBox {
  float left = 0, top = 0, width = 0, height = 0;
  float score = 0;
  int label = 0;  // a position in the model's classes
};

// Those of one picture, by falling score.
using FoundBoxes = std::vector<FoundBox>;

io::Framing framing_of(const InputRecipe& input);

// Runs the network, decodes its heads and suppresses overlaps as one Program for each size of batch.
class Detector {
 public:
  // The model must outlive it. `stored` is only for detect_stored(): uint8 on the device, as framing_of() fills it.
  // Throws std::invalid_argument for a model that is no detector.
  explicit Detector(Model& model, const Suppression& rule = {}, const Tensor& stored = {});

  // Photos or frames of any sizes, as one batch.
  std::vector<FoundBoxes> detect(std::span<const io::Photo> photos);
  FoundBoxes detect(const io::Photo& photo) { return detect(std::span(&photo, 1)).front(); }
  // The same for [sources, height, width, 3] that are already framed. `sources` are the sizes that they had.
  std::vector<FoundBoxes> detect_framed(std::span<const std::uint8_t> rgb, std::span<const io::FrameSize> sources);
  std::vector<FoundBoxes> detect_stored(std::span<const std::int32_t> picks, std::span<const io::FrameSize> sources);

  // What detect_stored() runs. Its input is the picks.
  Program& program(int batch) { return picking_.at({batch}); }

 private:
  io::Framing framing_;
  ProgramCache fed_, picking_;
};

// The boxes of a run whose first two outputs are those of suppress().
std::vector<FoundBoxes> found_by(const Program& program, const io::Framing& framing,
                                 std::span<const io::FrameSize> sources);

struct FileDetection {
  std::size_t file = 0;  // a position in the list
  io::FrameSize size;
  FoundBoxes boxes;
  std::string problem;  // "path: cause" if the file could not be read
};

// Reports on each photo in order, in memory that does not grow with their number.
void detect_files(Model& model, std::span<const std::filesystem::path> files, const Suppression& rule,
                  const std::function<void(const FileDetection&)>& report);

}  // namespace signet::tasks
