#include "tasks/live/feed.hpp"

#include <algorithm>
#include <utility>

namespace signet::tasks::live {
namespace {

constexpr Time kLongestWait{50};  // so that faults and heartbeats do not depend on frames
constexpr Time kReopenEvery{500};

}  // namespace

Feed::Feed(Source source) : source_(std::move(source)), read_(source_.open()), start_(Clock::now()) {
  if (source_.pace != Pace::kFast) thread_ = std::jthread([this](const std::stop_token& stop) { capture(stop); });
}

std::optional<Delivery> Feed::next() {
  if (source_.pace == Pace::kFast) {
    const std::optional<Frame> frame = read();
    if (!frame) return std::nullopt;
    return Delivery{frame, frame->time};
  }
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kLongestWait, [&] { return waiting_ || ended_; });
  if (!waiting_ && failure_) std::rethrow_exception(failure_);
  if (!waiting_ && ended_) return std::nullopt;
  // A frame may have been captured just before the last wait ran out, and time must not go back.
  now_ = std::max(now_, waiting_ ? waiting_->time : since_start());
  if (waiting_) waiting_->time = now_;
  return Delivery{std::exchange(waiting_, std::nullopt), now_, std::exchange(trouble_, "")};
}

std::optional<Frame> Feed::read() {
  const auto photo = std::make_shared<io::Photo>();
  const std::optional<double> stamp = read_(*photo);
  if (!stamp) return std::nullopt;
  // A camera's own stamps start again when it is plugged in again.
  const Time time = source_.pace == Pace::kCamera ? since_start() : from_seconds(*stamp);
  return Frame{photo, time, source_.pace == Pace::kRealTime ? start_ + time : Clock::now()};
}

void Feed::capture(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      if (!read_) read_ = source_.open();
      deliver(stop);
      break;
    } catch (const std::exception& error) {
      read_ = nullptr;
      const std::scoped_lock lock(mutex_);
      if (source_.pace != Pace::kCamera) {
        failure_ = std::current_exception();
        break;
      }
      trouble_ = error.what();
    }
    sleep_until(Clock::now() + kReopenEvery, stop);
  }
  const std::scoped_lock lock(mutex_);
  ended_ = true;
  changed_.notify_all();
}

void Feed::deliver(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::optional<Frame> frame = read();
    if (!frame) return;
    sleep_until(frame->captured, stop);
    const std::scoped_lock lock(mutex_);
    if (std::exchange(waiting_, std::move(frame))) ++dropped_;
    changed_.notify_all();
  }
}

void Feed::sleep_until(Clock::time_point moment, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, stop, moment, [] { return false; });
}

}  // namespace signet::tasks::live
