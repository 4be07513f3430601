#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "weights/readers/allowance.hpp"

struct zip;

namespace signet::weights {

// A zip archive, whose members are read into memory and never onto the disk.
class Zip {
 public:
  Zip(const std::filesystem::path& path, Allowance& allowance);

  std::vector<std::string> names() const;
  bool has(const std::string& name) const;
  // Checks the member's CRC.
  std::string read(const std::string& name) const;

 private:
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  Allowance& allowance_;
};

}  // namespace signet::weights
