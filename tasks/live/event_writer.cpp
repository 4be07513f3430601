#include "tasks/live/event_writer.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <system_error>

namespace signet::tasks::live {
namespace {

// A pipe takes 64 KiB before it is full, which is many minutes of commands, so its level is read instead.
int unread_bytes(int descriptor) {
  struct stat status{};
  int bytes = 0;
  const bool is_pipe = fstat(descriptor, &status) == 0 && S_ISFIFO(status.st_mode);
  return is_pipe && ioctl(descriptor, FIONREAD, &bytes) == 0 ? bytes : 0;
}

}  // namespace

void EventWriter::write(const Event& event) {
  const std::string line = event.with("sequence", ++sequence_).json() + '\n';
  if (patience_ && !has_room()) {
    dropped_ = true;
    return;
  }
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t count = ::write(descriptor_, rest.data(), rest.size());
    if (count < 0 && errno != EINTR) throw std::system_error(errno, std::generic_category(), "cannot write events");
    if (count > 0) rest.remove_prefix(count);
  }
  written_ += std::ssize(line);
}

bool EventWriter::is_stalled(Time now) {
  if (!patience_) return false;
  if (written_ - unread_bytes(descriptor_) >= goal_) {
    goal_ = written_;
    goal_set_at_ = now;
  }
  return std::exchange(dropped_, false) || !has_room() || now - goal_set_at_ > *patience_;
}

// A reader that is gone counts as room, so that the write fails.
bool EventWriter::has_room() const {
  pollfd ready{descriptor_, POLLOUT};
  return poll(&ready, 1, 0) != 0;
}

}  // namespace signet::tasks::live
