// libFuzzer's way in. SIGNET_FUZZ_TARGET names the target, and the first argument is the folder of its corpus.

#include <fmt/core.h>

#include <cstdint>
#include <cstdlib>
#include <optional>

#include "tests/fuzz/target.hpp"

namespace {

std::optional<signet::fuzz::Trial> g_trial;  // NOLINT(readability-identifier-naming): libFuzzer passes no context

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer's signatures
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  using namespace signet;
  const char* name = std::getenv("SIGNET_FUZZ_TARGET");
  for (const fuzz::Target& target : fuzz::targets()) {
    if (name == nullptr) fmt::print("{}\n", target.name);
    if (name != nullptr && target.name == name) g_trial.emplace(target);
  }
  if (name == nullptr) std::exit(0);
  fuzz::require(g_trial.has_value(), "SIGNET_FUZZ_TARGET names a target");

  if (*count > 1 && std::filesystem::is_directory((*arguments)[1])) {
    for (int number = 0; const std::string& seed : g_trial->seeds()) {
      fuzz::put(fmt::format("{}/seed-{}", (*arguments)[1], number++), seed);
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  g_trial->refusal({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
