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

  int label() const;
  double probability(int of_label) const;
};

// Classifies photos that are on the device, as uint8 at the model's input size.
class Predictor {
 public:
  Predictor(Model& model, const Tensor& photos);

  std::vector<Prediction> predict(std::span<const std::int32_t> picks);

  // Its input is the picks. Asking for it checks that a batch will fit in memory.
  Program& program(int batch) { return programs_.at({batch}); }

 private:
  ProgramCache programs_;
};

struct FilePrediction {
  std::size_t file = 0;  // a position in the list
  Prediction prediction;
  std::string problem;  // "path: cause" if the file could not be read, and then there is no prediction
};

// Reports on each file in order, in memory that does not grow with their number.
void predict_files(Model& model, const std::vector<std::filesystem::path>& files,
                   const std::function<void(const FilePrediction&)>& report);

}  // namespace signet::tasks
