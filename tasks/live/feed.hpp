// Frames from a camera or a video, through one path, with never more than one of them waiting.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "tasks/live/rules.hpp"
#include "tasks/live/source.hpp"

namespace signet::tasks::live {

using Clock = std::chrono::steady_clock;

struct Frame {
  std::shared_ptr<const io::Photo> photo;
  Time time{0};
  Clock::time_point captured;

  Time age() const { return std::chrono::round<Time>(Clock::now() - captured); }
};

struct Delivery {
  std::optional<Frame> frame;  // none if none came for a moment
  Time now{0};                 // the frame's time, if there is one
  std::string trouble;         // why a camera is gone. It is opened again as soon as it can be.
};

class Feed {
 public:
  // Opens the source, or throws.
  explicit Feed(Source source);

  // The newest frame. Nothing at the end of a video; throws if the video is damaged.
  std::optional<Delivery> next();
  // How many frames gave way to a newer one.
  std::int64_t dropped() const { return dropped_; }

 private:
  std::optional<Frame> read();
  void capture(const std::stop_token& stop);
  void deliver(const std::stop_token& stop);
  void sleep_until(Clock::time_point moment, const std::stop_token& stop);
  Time since_start() const { return std::chrono::round<Time>(Clock::now() - start_); }

  Source source_;
  ReadFrame read_;
  Clock::time_point start_;
  Time now_{0};
  std::atomic<std::int64_t> dropped_ = 0;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<Frame> waiting_;
  std::string trouble_;
  std::exception_ptr failure_;
  bool ended_ = false;

  std::jthread thread_;  // last, so that it stops first
};

}  // namespace signet::tasks::live
