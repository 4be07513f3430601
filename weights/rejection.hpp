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
struct Rejection {
  int width = 0;
  std::vector<float> means;   // [classes, width]
  std::vector<float> factor;  // the covariance's Cholesky factor: its lower triangle, row by row
  float limit = 0;            // of the Mahalanobis distance
};

// Nothing if the file has none. Throws io::FileError if it does not suit a model of these sizes.
std::optional<Rejection> read_rejection(const std::filesystem::path& model_file, int classes, int width);
// Writes the file again, with this in place of any that it had.
void write_rejection(const std::filesystem::path& model_file, const Rejection& rejection);

}  // namespace signet::weights
