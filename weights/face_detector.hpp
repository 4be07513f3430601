// The face detector that a classifier's model file may carry: a second model, whose tensors and entries of metadata
// have a prefix. docs/model-file.md specifies it.
#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "models/face_detector.hpp"
#include "weights/safetensors.hpp"

namespace signet::weights {

inline constexpr std::string_view kFaceDetectorPrefix = "face_detector.";

// From a detector's own model file, or from one that carries a detector. Throws io::FileError.
std::shared_ptr<const FaceDetector> load_face_detector(const std::filesystem::path& path);

// Throws std::runtime_error with the cause.
std::shared_ptr<const FaceDetector> read_carried(const SafetensorsFile& file);
// The tensors point into `detector`.
void add_carried(const FaceDetector& detector, std::vector<NamedTensor>& tensors, Metadata& metadata);

}  // namespace signet::weights
