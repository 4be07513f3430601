// What the emulator tells AddressSanitizer. The symbols are weak, so they are null in a build without it.
#pragma once

#include <cstddef>

extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, std::size_t bytes);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom, std::size_t* old_bytes);
[[gnu::weak]] void __asan_poison_memory_region(const volatile void* start, std::size_t bytes);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* start, std::size_t bytes);
}

namespace signet::emulator {

inline bool has_address_sanitizer() { return __asan_poison_memory_region != nullptr; }

template <class... Parameters, class... Arguments>
void tell_sanitizer(void (*function)(Parameters...), Arguments... arguments) {
  if (function != nullptr) function(arguments...);
}

}  // namespace signet::emulator
