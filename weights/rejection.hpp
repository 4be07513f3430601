// The optional part of a model file that says what the classes look like, so that other things can be turned down.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

namespace signet::weights {

// The names of its tensors start so.
inline constexpr std::string_view kRejectionPrefix = "signet_rejection.";

// A Gaussian for each class, over `width` numbers that describe a photo. All share one covariance.
struct Gaussians {
  int width = 0;
  std::vector<float> means;      // [classes, width]
  std::vector<float> whitening;  // [width, width], lower triangular
  float limit = 0;               // of the Mahalanobis distance
  // Some guesses at the room with no hand in it, and the share of the way to each that a sign may have gone.
  std::vector<float> empties;  // [guesses, width]
  std::vector<float> emptiness_limits;
};

// A patch x has the direction of `matrix` (x - `centre`).
struct Whitening {
  std::vector<float> centre;  // [width]
  std::vector<float> matrix;  // [width, width]
};

// The typical parts of some gestures, which are the model's classes and then others that give no command, and the
// typical layouts of the classes. A photo is so many `patches` of `width` numbers.
struct Gestures {
  int classes = 0, patches = 0, width = 0;
  int parts_each = 0, layouts_each = 0;
  Whitening for_parts, for_layouts;
  std::vector<float> parts;        // [count, parts_each, width]
  std::vector<float> mean_layout;  // [patches x width]
  std::vector<float> layouts;      // [classes, layouts_each, patches x width]: orthonormal, or zero
  std::vector<float> limits;       // [count]: of a class's score, or of another gesture's claim
  float usual_lead = 0;            // of the top logit over the next

  int count() const { return static_cast<int>(limits.size()); }
};

// docs/model-file.md has the formulas.
struct Rejection {
  Gaussians gaussians;
  Gestures gestures;
};

// Of the model that a Rejection is for.
struct RejectionSizes {
  int classes, traits, patches, patch_width;
};

// Nothing if the file has none. Throws io::FileError if it does not suit a model of these sizes.
std::optional<Rejection> read_rejection(const std::filesystem::path& model_file, const RejectionSizes& sizes);
// Writes the file again, with this in place of any that it had.
void write_rejection(const std::filesystem::path& model_file, const Rejection& rejection);

}  // namespace signet::weights
