#pragma once

#include <cstdint>
#include <filesystem>

namespace signet::weights {

// The containers that weights come in. A zip is either PyTorch's or Keras's.
enum class Container : std::uint8_t { kSafetensors, kZip, kPickle, kHdf5, kDarknet };

// Goes by the file's first bytes, never by its name. Throws io::FileError for anything else.
Container container_of(const std::filesystem::path& path);

}  // namespace signet::weights
