// For libraries that trust their input: whatever one does in a child process, the program outlives it.
#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace signet::weights {

class ChildProcess {
 public:
  using Send = std::function<void(std::string_view message)>;

  // Runs `work` in a copy of this process, which prints nothing, and is killed if it computes for too long.
  // It can allocate only `more_memory` bytes.
  ChildProcess(const std::function<void(const Send&)>& work, std::uint64_t more_memory, std::uint64_t seconds);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // The next message that it sent, or nothing if it has ended or the message is longer than `limit`.
  std::optional<std::string> receive(std::uint64_t limit);

 private:
  int id_ = -1;
  std::FILE* pipe_ = nullptr;
};

}  // namespace signet::weights
