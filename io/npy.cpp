#include "io/npy.hpp"

#include <fmt/format.h>

#include <bit>
#include <functional>
#include <numeric>

namespace signet::io {
namespace {

static_assert(std::endian::native == std::endian::little);

std::size_t product(const std::vector<int>& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

}  // namespace

NpyWriter::NpyWriter(const std::filesystem::path& path, std::vector<int> row_shape)
    : file_(path), row_shape_(std::move(row_shape)), row_size_(product(row_shape_)) {
  file_.write(header(0));
}

// The number of rows has a fixed width, so that the final header fits exactly where the first one was.
std::string NpyWriter::header(std::size_t rows) const {
  constexpr std::string_view kMagicAndVersion("\x93NUMPY\x01\x00", 8);
  constexpr std::size_t kAlignment = 64;
  std::string text = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({:20}, {})}}", rows,
                                 fmt::join(row_shape_, ", "));
  text.append(kAlignment - 1 - (kMagicAndVersion.size() + 2 + text.size()) % kAlignment, ' ') += '\n';
  return std::string(kMagicAndVersion) + static_cast<char>(text.size()) + static_cast<char>(text.size() >> 8) + text;
}

void NpyWriter::append(std::span<const float> values) {
  if (row_size_ == 0 || values.size() % row_size_ != 0) {
    throw std::invalid_argument(fmt::format("{} values are not whole rows of {}", values.size(), row_size_));
  }
  file_.write({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  rows_ += values.size() / row_size_;
}

void NpyWriter::commit() {
  file_.seek(0);
  file_.write(header(rows_));
  file_.commit();
}

void write_npy(const std::filesystem::path& path, const std::vector<int>& shape, std::span<const float> values) {
  if (shape.empty() || product(shape) != values.size()) {
    throw std::invalid_argument(fmt::format("{} values do not fill [{}]", values.size(), fmt::join(shape, ", ")));
  }
  NpyWriter writer(path, {shape.begin() + 1, shape.end()});
  writer.append(values);
  writer.commit();
}

}  // namespace signet::io
