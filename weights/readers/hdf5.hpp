// The contents of an HDF5 file, with nothing of libhdf5 in sight.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "weights/readers/allowance.hpp"
#include "weights/tensor_file.hpp"

namespace signet::weights {

struct Hdf5Object {
  std::map<std::string, std::vector<std::string>> texts;  // the attributes that are text, or lists of it
  NamedTensor tensor;                                     // with no dtype unless this is a dataset of numbers
};

// By path, such as "/conv1/kernel:0". The root's is "".
using Hdf5Objects = std::map<std::string, Hdf5Object>;

// `owner` keeps the tensors' bytes. Nothing but `bytes` is read: links, external storage and plugins are refused.
Hdf5Objects read_hdf5(std::string_view bytes, Allowance& allowance, TensorFile& owner);

}  // namespace signet::weights
