#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <boost/context/stack_context.hpp>
#include <cstddef>

namespace signet::emulator {

// A stack and a place to resume. It rests on Boost.Context's bare switch, since the threads of a kernel that fails
// are abandoned, and since AddressSanitizer must be told of each change of stack.
class Fiber {
 public:
  Fiber() = default;
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // The next switch to this fiber calls `entry`, which must not return. A fiber that is never reset stands for the
  // stack of the calling thread.
  void reset(void (*entry)());

  // Called on the running fiber. Returns when another switches back to it.
  void switch_to(Fiber& next);
  [[noreturn]] void leave_for(Fiber& next);

 private:
  static void begin(boost::context::detail::transfer_t transfer);
  static void arrived(boost::context::detail::transfer_t transfer, void* fake_stack);

  boost::context::stack_context stack_;
  boost::context::detail::fcontext_t context_ = nullptr;
  void (*entry_)() = nullptr;
  Fiber* next_ = nullptr;
  const void* bottom_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace signet::emulator
