#include "weights/readers/hdf5.hpp"

namespace signet::weights {

Hdf5Objects read_hdf5(std::string_view /*bytes*/, Allowance& /*allowance*/, TensorFile& /*owner*/) {
  throw std::runtime_error(
      "is a Keras file, and this Signet was built without HDF5: install libhdf5-dev and build again");
}

}  // namespace signet::weights
