#include "tests/emulator/fiber.hpp"

#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstdlib>

#include "tests/emulator/sanitizer.hpp"

// To catch a use after return, the sanitizer would map a second stack for every thread of every block, which makes
// kernels seven times slower. The tests that run on the CPU keep that check.
// NOLINTNEXTLINE(readability-identifier-naming): the sanitizer's name
extern "C" const char* __asan_default_options() { return "detect_stack_use_after_return=0"; }

namespace signet::emulator {
namespace {

namespace context = boost::context;

constexpr std::size_t kStackBytes = std::size_t{128} << 10;

// Stacks that all started at a page boundary would compete for the same few sets of the cache.
std::size_t next_stagger() {
  static std::size_t count = 0;
  return count++ * 11 % 64 * 64;
}

}  // namespace

Fiber::~Fiber() {
  if (stack_.sp != nullptr) context::protected_fixedsize_stack().deallocate(stack_);
}

void Fiber::reset(void (*entry)()) {
  if (stack_.sp == nullptr) {
    stack_ = context::protected_fixedsize_stack(kStackBytes).allocate();
    bottom_ = static_cast<std::byte*>(stack_.sp) - kStackBytes;
    bytes_ = kStackBytes - next_stagger();
  }
  tell_sanitizer(__asan_unpoison_memory_region, bottom_, bytes_);  // of the frames that were abandoned on it
  entry_ = entry;
  context_ =
      context::detail::make_fcontext(static_cast<std::byte*>(const_cast<void*>(bottom_)) + bytes_, bytes_, begin);
}

void Fiber::switch_to(Fiber& next) {
  void* fake_stack = nullptr;
  next_ = &next;
  tell_sanitizer(__sanitizer_start_switch_fiber, &fake_stack, next.bottom_, next.bytes_);
  const auto transfer = context::detail::jump_fcontext(next.context_, this);
  arrived(transfer, fake_stack);
}

// The sanitizer frees its copy of this fiber's frames before the jump, so this function must have none there.
[[gnu::no_sanitize_address]] void Fiber::leave_for(Fiber& next) {
  next_ = &next;
  tell_sanitizer(__sanitizer_start_switch_fiber, nullptr, next.bottom_, next.bytes_);
  context::detail::jump_fcontext(next.context_, this);
  std::abort();
}

void Fiber::begin(context::detail::transfer_t transfer) {
  arrived(transfer, nullptr);
  static_cast<Fiber*>(transfer.data)->next_->entry_();
}

// Notes where the fiber that was just left will resume.
void Fiber::arrived(context::detail::transfer_t transfer, void* fake_stack) {
  Fiber& previous = *static_cast<Fiber*>(transfer.data);
  previous.context_ = transfer.fctx;
  tell_sanitizer(__sanitizer_finish_switch_fiber, fake_stack, &previous.bottom_, &previous.bytes_);
}

}  // namespace signet::emulator
