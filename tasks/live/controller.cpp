#include "tasks/live/controller.hpp"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <memory>
#include <system_error>
#include <utility>

#include "io/names.hpp"

namespace signet::tasks::live {
namespace {

constexpr Time kRetryEvery{500};

std::string describe(int error) { return std::generic_category().message(error); }

std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> resolve(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  const std::string port = colon == std::string::npos ? "" : address.substr(colon + 1);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || !io::is_whole_number(port) || port.size() > 5 || std::stoi(port) > 65535) {
    throw std::invalid_argument(fmt::format("the controller's address '{}' is not HOST:PORT", address));
  }
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int status = getaddrinfo(host.c_str(), port.c_str(), &hints, &found); status != 0) {
    throw std::runtime_error(fmt::format("cannot find the controller {}: {}", host, gai_strerror(status)));
  }
  return {found, freeaddrinfo};
}

template <class Value>
void set_option(const io::Descriptor& socket, int level, int name, const Value& value) {
  if (setsockopt(socket.number(), level, name, &value, sizeof value) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot set up the controller's socket");
  }
}

}  // namespace

ControllerLink::ControllerLink(const std::string& address, Time patience) : patience_(patience) {
  const auto candidates = resolve(address);
  for (const addrinfo* peer = candidates.get(); peer != nullptr && !connected_; peer = peer->ai_next) {
    peer_bytes_ = peer->ai_addrlen;
    std::memcpy(&peer_, peer->ai_addr, peer_bytes_);
    trouble_ = "it does not answer";
    start_connecting();
    finish_connecting(patience);
  }
  if (!connected_) throw std::runtime_error(fmt::format("cannot reach the controller at {}: {}", address, trouble_));
}

const std::string& ControllerLink::check(Time now) {
  if (connected_) {
    discard_replies();
    retry_at_ = now + kRetryEvery;
  } else if (now >= retry_at_) {
    start_connecting();
    retry_at_ = now + kRetryEvery;
  } else {
    finish_connecting(Time(0));
  }
  return trouble_;
}

bool ControllerLink::send(std::string_view text) {
  if (!connected_) return false;
  const ssize_t sent = ::send(socket_->number(), text.data(), text.size(), MSG_NOSIGNAL);
  if (sent == std::ssize(text)) return true;
  lose(sent >= 0 || errno == EAGAIN ? "it has stopped reading" : describe(errno));
  return false;
}

bool ControllerLink::hang_up() {
  if (!std::exchange(connected_, false) || shutdown(socket_->number(), SHUT_WR) != 0) return false;
  const auto now = std::chrono::steady_clock::now;
  const auto latest = now() + 10 * patience_;
  std::array<char, 4096> replies{};
  for (auto deadline = now() + patience_; now() < deadline;) {
    pollfd ready{socket_->number(), POLLIN};
    poll(&ready, 1, std::max(0, static_cast<int>(std::chrono::ceil<Time>(deadline - now()).count())));
    const ssize_t received = recv(socket_->number(), replies.data(), replies.size(), 0);
    if (received == 0) return true;
    if (received < 0 && errno != EAGAIN) return false;
    if (received > 0) deadline = std::min(now() + patience_, latest);
  }
  return false;
}

void ControllerLink::start_connecting() {
  socket_.emplace(::socket(peer_.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (socket_->number() < 0) return lose(describe(errno));
  set_option(*socket_, IPPROTO_TCP, TCP_NODELAY, 1);
  // A pulled cable closes nothing. Probes find it out, and the timeout keeps TCP from delivering a command long after.
  set_option(*socket_, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(*socket_, IPPROTO_TCP, TCP_KEEPIDLE, 1);
  set_option(*socket_, IPPROTO_TCP, TCP_KEEPINTVL, 1);
  set_option(*socket_, IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<unsigned>(patience_.count()));
  const int status = connect(socket_->number(), reinterpret_cast<const sockaddr*>(&peer_), peer_bytes_);
  if (status != 0 && errno != EINPROGRESS) lose(describe(errno));
}

void ControllerLink::finish_connecting(Time wait) {
  if (!socket_) return;
  pollfd ready{socket_->number(), POLLOUT};
  if (poll(&ready, 1, static_cast<int>(wait.count())) <= 0) return;
  int error = 0;
  socklen_t bytes = sizeof error;
  if (getsockopt(socket_->number(), SOL_SOCKET, SO_ERROR, &error, &bytes) != 0) error = errno;
  if (error != 0) return lose(describe(error));
  connected_ = true;
  trouble_.clear();
}

// Reading is also how a closed connection shows. The bound keeps a talkative controller from holding up the frames.
void ControllerLink::discard_replies() {
  std::array<char, 4096> replies{};
  for (int turn = 0; turn < 64; ++turn) {
    const ssize_t received = recv(socket_->number(), replies.data(), replies.size(), 0);
    if (received == 0) return lose("it closed the connection");
    if (received < 0 && errno != EAGAIN) return lose(describe(errno));
    if (received < 0) return;
  }
}

void ControllerLink::lose(const std::string& cause) {
  // Closing without lingering throws away whatever has not been delivered.
  if (connected_) set_option(*socket_, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
  trouble_ = cause;
  connected_ = false;
  socket_.reset();
}

}  // namespace signet::tasks::live
