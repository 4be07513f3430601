// Keeps the targets working without libFuzzer: every seed must be read, and damaged copies of it must be read or
// refused.

#include <fmt/core.h>

#include "io/shuffle.hpp"
#include "tests/fuzz/target.hpp"

int main() {
  using namespace signet;
  constexpr int kDamagedCopies = 50;
  for (const fuzz::Target& target : fuzz::targets()) {
    const fuzz::Trial trial(target);
    io::Random random(1);
    int refused = 0;
    for (const std::string& seed : trial.seeds()) {
      const std::string refusal = trial.refusal(seed);
      fuzz::require(refusal.empty(), fmt::format("{} reads its seeds, but: {}", target.name, refusal));
      for (int copy = 0; copy < kDamagedCopies; ++copy) {
        std::string damaged = seed;
        damaged[random.below(seed.size())] = static_cast<char>(random.next());
        if (copy % 2 == 0) damaged.resize(random.below(seed.size()));
        refused += trial.refusal(damaged).empty() ? 0 : 1;
      }
    }
    fuzz::require(refused > 0, fmt::format("{} refuses some damaged files", target.name));
    fmt::print("{}: read {} seeds, refused {} damaged copies\n", target.name, trial.seeds().size(), refused);
  }
}
