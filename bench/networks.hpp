#pragma once

#include <string>
#include <vector>

#include "bench/bench.hpp"
#include "models/architecture.hpp"

namespace signet::bench {

struct Network {
  std::string name;
  Architecture architecture;
  std::vector<int> train_batches, infer_batches;  // unless the flags give one
};

// As the peers in peers/nets.py build and train them, and then as the flags change them.
std::vector<Network> chosen_networks(const Device& device, const Options& options);

}  // namespace signet::bench
