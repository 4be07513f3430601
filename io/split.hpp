// Divides a data set into training and validation.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/data_set.hpp"

namespace signet::io {

enum class SplitRule {
  kDefault,  // for each source: its given split, or else by signer where signers are known, or else at random
  kRandom,   // a fifth of each class
  kSigner,   // whole signers, who together have about a fifth of the samples
};

struct SplitOptions {
  SplitRule rule = SplitRule::kDefault;
  std::vector<std::string> val_signers;  // if any, exactly these are held out
  std::uint64_t seed = 0;
};

// Gives every sample a part, and returns how in a few words, such as "by signer (signers 3, 5 held out)". Drops a
// class that only the test part has. Throws std::invalid_argument if the data cannot be split as asked.
std::string split(DataSet& data, const SplitOptions& options);

}  // namespace signet::io
