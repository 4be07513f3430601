// The safetensors format: the length of a header, the header in JSON, and then the bytes of every tensor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace signet::weights {

// It does not own its bytes, which are little-endian and in row-major order.
struct NamedTensor {
  std::string name;
  std::string dtype;  // as the format spells it: "F32", "BF16", "I64", "U8" and so on
  std::vector<std::int64_t> shape;
  std::span<const std::byte> bytes;
};

using Metadata = std::map<std::string, std::string>;

// Owns the bytes of its tensors. In a file from another writer they may not be aligned: copy them, do not cast.
class SafetensorsFile {
 public:
  // Checks the whole header before it reads the data. Throws io::FileError.
  explicit SafetensorsFile(const std::filesystem::path& path);

  const Metadata& metadata() const { return metadata_; }
  // Sorted by name.
  const std::vector<NamedTensor>& tensors() const { return tensors_; }
  // Null if there is no such tensor.
  const NamedTensor* find(std::string_view name) const;

 private:
  Metadata metadata_;
  std::vector<NamedTensor> tensors_;
  std::unique_ptr<std::byte[]> data_;
};

// The same tensors and metadata give the same bytes, in whichever order they come. Throws io::FileError.
void write_safetensors(const std::filesystem::path& path, std::span<const NamedTensor> tensors,
                       const Metadata& metadata = {});

}  // namespace signet::weights
