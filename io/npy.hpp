// NumPy's .npy files of float32.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "io/file.hpp"

namespace signet::io {

// Writes an array of shape [rows, row_shape...] a few rows at a time, so that it need not fit in memory and its
// length need not be known. The file appears only at commit().
class NpyWriter {
 public:
  NpyWriter(const std::filesystem::path& path, std::vector<int> row_shape);

  // Takes whole rows.
  void append(std::span<const float> values);
  void commit();

 private:
  std::string header(std::size_t rows) const;

  OutputFile file_;
  std::vector<int> row_shape_;
  std::size_t row_size_;
  std::size_t rows_ = 0;
};

// `shape` has at least one axis, and `values` are in row-major order.
void write_npy(const std::filesystem::path& path, const std::vector<int>& shape, std::span<const float> values);

}  // namespace signet::io
