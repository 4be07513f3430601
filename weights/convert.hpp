// Another tool's weights become a model file or, if no model is known for them, plain named tensors.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace signet::weights {

struct ConversionJob {
  std::filesystem::path file, out;
  std::string model;                                // an architecture's name, or empty
  std::filesystem::path labels;                     // without it, classes are numbered
  std::optional<int> size;                          // of the photos, if not as published
  std::optional<std::array<float, 2>> input_range;  // what bytes 0 and 255 become, if not as the origin has it
};

struct Conversion {
  struct Loaded {
    std::string name, source;
    std::vector<std::int64_t> shape;
  };

  std::string model;  // empty for plain tensors
  int classes = 0;
  std::vector<std::string> class_names;
  std::string input;  // the size and scaling of the model's photos, in words
  std::vector<Loaded> loaded;
  std::vector<std::string> skipped;   // the file's tensors
  std::vector<std::string> left_new;  // the model's layers
  std::vector<std::string> notes;     // for the user: what was assumed, and what to do next
};

// Throws std::invalid_argument for a job that makes no sense, and io::FileError for a file that does not fit it.
Conversion convert(const ConversionJob& job);

}  // namespace signet::weights
