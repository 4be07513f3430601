#include "io/file.hpp"
#include "weights/onnx/file.hpp"

namespace signet::weights::onnx {

void write(const std::filesystem::path& path, const Graph& /*graph*/,
           const std::map<std::string, std::string>& /*metadata*/) {
  throw io::FileError(path,
                      "cannot be written, as this Signet was built without ONNX: install libonnx-dev and "
                      "libprotobuf-dev, and build again");
}

}  // namespace signet::weights::onnx
