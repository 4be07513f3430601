#include "weights/readers/child_process.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <system_error>

namespace signet::weights {
namespace {

void lower_limit(int resource, rlim_t most) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0) _exit(1);
  limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_cur, most);
  if (setrlimit(resource, &limit) != 0) _exit(1);
}

// _exit, and never a return or an exception: the parent's buffers, destructors and handlers are not the child's to run.
[[noreturn]] void be_the_child(const std::function<void(const ChildProcess::Send&)>& work, int pipe,
                               std::uint64_t more_memory, std::uint64_t seconds) {
  std::FILE* out = fdopen(pipe, "w");
  if (out == nullptr || dup2(open("/dev/null", O_WRONLY), STDERR_FILENO) < 0) _exit(1);
  std::uint64_t pages = 0;
  if (!(std::ifstream("/proc/self/statm") >> pages)) _exit(1);
  lower_limit(RLIMIT_AS, pages * getpagesize() + more_memory);
  lower_limit(RLIMIT_CPU, seconds);
  lower_limit(RLIMIT_CORE, 0);
  try {
    work([out](std::string_view message) {
      const std::uint64_t size = message.size();
      std::fwrite(&size, sizeof size, 1, out);
      std::fwrite(message.data(), 1, size, out);
      if (std::fflush(out) != 0 || std::ferror(out) != 0) _exit(1);
    });
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace

ChildProcess::ChildProcess(const std::function<void(const Send&)>& work, std::uint64_t more_memory,
                           std::uint64_t seconds) {
  int ends[2] = {};
  if (pipe2(ends, O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  pipe_ = fdopen(ends[0], "r");
  if (pipe_ != nullptr) id_ = fork();
  if (id_ == 0) {
    close(ends[0]);  // or the child would wait for ever on a parent that has gone
    be_the_child(work, ends[1], more_memory, seconds);
  }
  const int cause = errno;
  close(ends[1]);
  if (id_ > 0) return;
  pipe_ != nullptr ? std::fclose(pipe_) : close(ends[0]);
  throw std::system_error(cause, std::generic_category(), "cannot start a process");
}

ChildProcess::~ChildProcess() {
  std::fclose(pipe_);
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

std::optional<std::string> ChildProcess::receive(std::uint64_t limit) {
  std::uint64_t size = 0;
  if (std::fread(&size, sizeof size, 1, pipe_) != 1 || size > limit) return std::nullopt;
  std::string message(size, '\0');
  if (std::fread(message.data(), 1, size, pipe_) != size) return std::nullopt;
  return message;
}

}  // namespace signet::weights
