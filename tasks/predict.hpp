#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/program.hpp"
#include "models/model.hpp"

namespace signet::tasks {

struct Prediction {
  std::vector<float> log_probabilities;  // one for each of the model's classes
  std::vector<float> features;           // what the head reads, if they were asked for

  int label() const;
  double probability(int of_label) const;
  std::vector<float> probabilities() const;
};

enum class Features : std::uint8_t { kLeaveOut, kInclude };

// Classifies photos that are on the device, as uint8 at the model's input size.
class Predictor {
 public:
  Predictor(Model& model, const Tensor& photos, Features features = Features::kLeaveOut);

  std::vector<Prediction> predict(std::span<const std::int32_t> picks);

  // Its input is the picks. Asking for it checks that a batch will fit in memory.
  Program& program(int batch) { return programs_.at({batch}); }

 private:
  Features features_;
  ProgramCache programs_;
};

struct FilePrediction {
  std::size_t file = 0;  // a position in the list
  Prediction prediction;
  std::string problem;  // "path: cause" if the file could not be read, and then the prediction is all NaN
};

// Reports on each file in order, in memory that does not grow with their number.
void predict_files(Model& model, const std::vector<std::filesystem::path>& files,
                   const std::function<void(const FilePrediction&)>& report, Features features = Features::kLeaveOut);

}  // namespace signet::tasks
