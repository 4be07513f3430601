// One reader for each container. They throw the cause alone, to which read_tensors adds the file's name.
#pragma once

#include <string>
#include <string_view>

#include "weights/readers/allowance.hpp"
#include "weights/readers/zip.hpp"
#include "weights/tensor_file.hpp"

namespace signet::weights {

TensorFile read_torch_zip(const Zip& zip, Allowance& allowance);
TensorFile read_torch_stream(std::string bytes, Allowance& allowance);
TensorFile read_keras_zip(const Zip& zip, Allowance& allowance);
TensorFile read_keras_hdf5(std::string_view bytes, Allowance& allowance);
TensorFile read_darknet(std::string bytes);

}  // namespace signet::weights
