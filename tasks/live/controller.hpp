// The TCP connection to a robot's controller. Only opening it and hanging up wait, and nothing is kept to send later.
#pragma once

#include <sys/socket.h>

#include <optional>
#include <string>
#include <string_view>

#include "io/file.hpp"
#include "tasks/live/rules.hpp"

namespace signet::tasks::live {

class ControllerLink {
 public:
  // `address` is HOST:PORT. Throws if it cannot be reached within `patience`, which is also how long the controller may
  // later take to acknowledge anything.
  ControllerLink(const std::string& address, Time patience);

  // What is wrong, or nothing. Notices a loss, and from then on tries to connect again.
  const std::string& check(Time now);
  // False if the text did not go, and then the connection is lost.
  bool send(std::string_view text);
  // Ends what is sent, and takes replies until the controller closes too, for a reply to a closed socket would reset
  // the connection with the last texts unread. False if it did not: it was lost, silent for `patience`, or went on
  // talking for ten times that.
  bool hang_up();

 private:
  void start_connecting();
  void finish_connecting(Time wait);
  void discard_replies();
  void lose(const std::string& cause);

  Time patience_;
  sockaddr_storage peer_{};
  socklen_t peer_bytes_ = 0;
  std::optional<io::Descriptor> socket_;
  bool connected_ = false;
  std::string trouble_;
  Time retry_at_{0};
};

}  // namespace signet::tasks::live
